"""`harness score`: outputs that were made elsewhere, against their references."""

from pathlib import Path
from typing import Any

from sr360.console import map_with_progress
from sr360.data.pairing import pair_by_name
from sr360.data.panorama import check_header
from sr360.errors import InputError, refuse_all
from sr360.files import file_sha256
from sr360.images import opened, read_image, upright_size
from sr360.metrics.protocols import Protocol
from sr360.metrics.scoring import score
from sr360.pipeline.record import base_record
from sr360.report.results import Results


def _header_problem(output: Path, reference: Path) -> str | None:
    try:
        check_header(reference)
        with opened(output) as ours, opened(reference) as theirs:
            sizes = ["{}×{}".format(*upright_size(image)) for image in (ours, theirs)]
    except InputError as error:
        return str(error)
    return f"{output} is {sizes[0]}, but {reference} is {sizes[1]}." if sizes[0] != sizes[1] else None


def score_folders(
    outputs: Path, references: Path, protocol: Protocol, command: list[str], scale: int | None
) -> Results:
    pairs = pair_by_name(outputs, references)
    refuse_all("These files cannot be scored:", filter(None, (_header_problem(*pair) for pair in pairs.values())))
    key = {"method": outputs.resolve().name, "scale": scale}

    def score_pair(name: str) -> tuple[dict[str, Any], dict[str, Any]]:
        output, reference = map(read_image, pairs[name])
        entry = {"name": name, "sha256": file_sha256(pairs[name][1]), "size": reference.shape[1::-1]}
        return key | {"image": name} | score(output, reference, protocol.name)._asdict(), entry

    rows, entries = zip(*map_with_progress("Scoring", score_pair, pairs), strict=True)
    dataset: dict[str, Any] = {"name": references.resolve().name, "argument": str(references), "demonstration": False}
    dataset |= {"split": "test", "split_size": len(pairs), "images": entries}
    record = base_record(command, protocol) | {"dataset": dataset, "outputs": str(outputs), "methods": []}
    return Results.from_rows(record, [key | {"status": "ok", "label": key["method"]}], list(rows), [])
