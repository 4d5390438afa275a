"""Scores outputs, and stores the scores. A reference is decoded only if something is missing."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from sr360.data.degrade import reference
from sr360.data.panorama import Panorama
from sr360.files import digest, write_json
from sr360.images import Picture, read_image
from sr360.io.png import write_png
from sr360.metrics.protocols import Protocol
from sr360.plugins.code import harness_digest
from sr360.store import Store


def assess(output: Picture, truth: Picture, protocol: Protocol) -> dict[str, Any]:
    # numba is slow to import.
    from sr360.metrics.locations import located_errors
    from sr360.metrics.scoring import score

    return {"scores": score(output, truth, protocol.name)._asdict(), "errors": located_errors(output, truth)}


class Scored(NamedTuple):
    reference: Path  # as it was scored: trimmed, upright and lossless
    assessments: dict[Path, Path]  # by output


class Scorer:
    def __init__(self, images: Sequence[Panorama], scale: int, protocol: Protocol, store: Store) -> None:
        self.images = {image.name: image for image in images}
        self.scale, self.protocol, self.store, self.code = scale, protocol, store, harness_digest()

    def score(self, name: str, outputs: Mapping[Path, Picture | None]) -> Scored:
        """`outputs` are stored files, each with its pixels if they are at hand."""
        panorama = self.images[name]
        truth = cache(partial(reference, panorama, self.scale))
        key = digest(self.code, panorama.sha256, panorama.trimmed_size(self.scale))

        def assessment(output: Path, picture: Picture | None) -> Path:
            def compute(draft: Path) -> None:
                write_json(draft, assess(read_image(output) if picture is None else picture, truth(), self.protocol))

            stem = digest(key, self.protocol.name, self.protocol.version, output.stem)
            return self.store.file("scores", f"{stem}.json", compute)

        shown = self.store.file("references", f"{key}.png", lambda draft: write_png(draft, truth()))
        return Scored(shown, {output: assessment(output, picture) for output, picture in outputs.items()})

    def consume(self, name: str, output: Path, picture: Picture) -> None:
        self.score(name, {output: picture})
