"""Gets pictures of what the networks' blocks put out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sr360.data.degrade import make_inputs
from sr360.data.panorama import Panorama
from sr360.files import read_json, write_json
from sr360.io.png import write_png
from sr360.report.figures.crops import Framing, choose
from sr360.results.files import Results
from sr360.results.pictures import REFERENCE, feature_place, picture_place
from sr360.study.candidate import Candidate
from sr360.study.context import Context
from sr360.study.jobs import ledger_of, running
from sr360.tasks import MapFeatures, Output


def _maps(context: Context, candidate: Candidate, image: Panorama) -> dict[int, Path]:
    (small,) = make_inputs([image], candidate.scale, candidate.protocol, context.store)
    task = MapFeatures(str(candidate.method.feature_blocks))
    ledger, maps = ledger_of(context, candidate, task), {}
    if listing := ledger.find("features", f"{small.stem}.json"):
        stored = {block: ledger.find("features", f"{small.stem}-{block}.png") for block in read_json(listing)}
        if all(stored.values()):
            return {block: path for block, path in stored.items() if path}
    with running(context, candidate, task, {"image": small}, ledger=ledger) as job:
        for event in job:
            if isinstance(event, Output):
                maps[block := int(event.name)] = job.place("features", f"{small.stem}-{int(event.name)}.png")
                write_png(maps[block], job.take(event.name))
        write_json(job.place("features", f"{small.stem}.json"), list(maps))
    return maps


def with_feature_maps(
    results: Results, context: Context, candidates: Sequence[Candidate], images: Sequence[Panorama], framing: Framing
) -> Results:
    """Of the image that the comparison figures show, at the first scale, for each method that names its blocks."""
    if not results.scales:
        return results
    scale = results.scales[0]
    places = {image.name: picture_place(REFERENCE, scale, image.name) for image in images}
    name = choose(
        {name: results.files[place] for name, place in places.items() if place in results.files}, framing
    ).image
    image, done = (
        next(image for image in images if image.name == name),
        set(results.rows(scale).query("status == 'ok'")["method"]),
    )
    firsts = {each.name: each for each in reversed(candidates) if each.scale == scale and each.name in done}
    maps = {
        feature_place(each.name, image.name, block): path
        for each in firsts.values()
        if each.method.feature_blocks
        for block, path in _maps(context, each, image).items()
    }
    return replace(results, files={**results.files, **maps})
