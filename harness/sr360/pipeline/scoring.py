"""Scores stored outputs. Each reference is decoded once for all methods, and only if a score is missing."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from sr360.console import map_with_progress
from sr360.data.degrade import reference
from sr360.data.panorama import Panorama
from sr360.files import digest, read_json, write_json
from sr360.images import read_image
from sr360.metrics.protocols import Protocol
from sr360.plugins.code import code_digest
from sr360.store import Store


def score_outputs(
    test: Sequence[Panorama], outputs: Sequence[dict[str, Path]], scale: int, protocol: Protocol, store: Store
) -> list[dict[str, dict[str, float]]]:
    """For each method's outputs by image, its four scores by image."""
    scoring = digest(protocol.name, protocol.version, scale, code_digest(__name__))

    def score_image(panorama: Panorama) -> list[dict[str, float]]:
        truth = cache(partial(reference, panorama, scale))

        def compute(output: Path, draft: Path) -> None:
            from sr360.metrics.scoring import score  # numba is slow to import

            write_json(draft, score(read_image(output), truth(), protocol.name)._asdict())

        paths = (by_image[panorama.name] for by_image in outputs)
        return [
            read_json(
                store.file("scores", f"{digest(scoring, panorama.sha256, path.stem)}.json", partial(compute, path))
            )
            for path in paths
        ]

    by_panorama = map_with_progress(f"Scoring ×{scale}", score_image, test)
    return [dict(zip((image.name for image in test), column, strict=True)) for column in zip(*by_panorama, strict=True)]
