"""The paper's own figures."""

import tomllib
from pathlib import Path
from typing import Any

PUBLISHED: dict[str, Any] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
# The scale of its tables 2 to 4, and the size of its panoramas.
SCALE = 4
PIXELS = 2048 * 1024
# Ours is not the authors' network, so it can neither support nor refute them.
APPROXIMATED = "launet_plus"

SUPPORTED, NOT_SUPPORTED, INCONCLUSIVE = "supported", "not supported", "inconclusive"
TOO_SMALL, NOT_RUN, NO_VERDICT = "not tested at this scale", "not run", "no verdict: our approximation"
