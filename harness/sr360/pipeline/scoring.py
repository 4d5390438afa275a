"""Scores stored outputs. Each reference is decoded once for all methods, and only if something is missing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from sr360.data.degrade import reference
from sr360.data.panorama import Panorama
from sr360.files import digest, read_json, write_json
from sr360.images import Picture, read_image, write_png
from sr360.metrics.protocols import Protocol
from sr360.plugins.code import code_digest
from sr360.store import Store


def assess(output: Picture, truth: Picture, protocol: Protocol) -> dict[str, Any]:
    # numba is slow to import.
    from sr360.metrics.locations import located_errors
    from sr360.metrics.scoring import score

    return {"scores": score(output, truth, protocol.name)._asdict(), "errors": located_errors(output, truth)}


@dataclass(frozen=True)
class Scored:
    reference: Path  # as it was scored: trimmed, upright and lossless
    assessments: list[dict[str, Any]]


class Scorer:
    def __init__(self, scale: int, protocol: Protocol, store: Store) -> None:
        self.scale, self.protocol, self.store = scale, protocol, store
        self.code = code_digest(__name__)

    def __call__(self, panorama: Panorama, outputs: Sequence[Path]) -> Scored:
        truth = cache(partial(reference, panorama, self.scale))
        key = digest(self.code, panorama.sha256, panorama.trimmed_size(self.scale))

        def compute(output: Path, draft: Path) -> None:
            write_json(draft, assess(read_image(output), truth(), self.protocol))

        names = (f"{digest(key, self.protocol.name, self.protocol.version, path.stem)}.json" for path in outputs)
        stored = [
            self.store.file("scores", name, partial(compute, path)) for name, path in zip(names, outputs, strict=True)
        ]
        shown = self.store.file("references", f"{key}.png", lambda draft: write_png(draft, truth()))
        return Scored(shown, [read_json(path) for path in stored])
