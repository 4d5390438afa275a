"""Pairs someone's outputs with their references by name."""

import re
from collections import defaultdict
from pathlib import Path

from sr360.errors import InputError, refuse_all
from sr360.images import find_images

# Where a suffix such as _x4, -SR, x4 or _EDSR may begin.
SUFFIX_START = re.compile(r"[_\-. ]|x\d+(?![a-z0-9])|(?<=\d)(?=sr$)")
REFERENCE_SUFFIX = re.compile(r"[_\-. ](hr|gt)$")


def _owner(stem: str, references: dict[str, str]) -> str | None:
    """The longest reference name that is the stem, or the stem without a suffix. A number is not a suffix."""
    stem = stem.casefold()
    ends = [len(stem), *(match.start() for match in SUFFIX_START.finditer(stem))]
    named = (end for end in ends if stem[:end] in references and not re.match(r"[_\-. ]\d+(?![\dx])", stem[end:]))
    return references.get(stem[: max(named, default=0)])


def claims_by_name(outputs: dict[str, Path], references: list[str]) -> dict[str | None, list[Path]]:
    """The outputs that belong to each reference's name. Those that belong to none are under None."""
    names = {REFERENCE_SUFFIX.sub("", name.casefold()): name for name in references}
    names |= {name.casefold(): name for name in references}
    claims: dict[str | None, list[Path]] = defaultdict(list)
    for stem, path in outputs.items():
        claims[_owner(stem, names)].append(path)
    return claims


def pair_by_name(output_folder: Path, reference_folder: Path) -> dict[str, tuple[Path, Path]]:
    """Each reference's name with its output and its own file. Every file must have exactly one partner."""
    outputs, references = find_images(output_folder), find_images(reference_folder)
    if not references:
        raise InputError(f"{reference_folder} holds no images.")
    claims = claims_by_name(outputs, list(references))
    problems = [f"{path} has no reference." for path in claims[None]]
    for name, path in references.items():
        if not claims[name]:
            problems.append(f"{path} has no output.")
        elif len(claims[name]) > 1:
            problems.append(f"{path} has several outputs: {', '.join(output.name for output in claims[name])}.")
    refuse_all("The two folders do not pair up:", problems)
    return {name: (claims[name][0], path) for name, path in references.items()}
