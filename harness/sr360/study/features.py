"""Gets the feature maps of figure 5."""

import shutil
from pathlib import Path

from sr360.data.degrade import make_inputs
from sr360.data.panorama import Panorama
from sr360.files import read_json, write_json
from sr360.io.png import write_png
from sr360.pipeline.outcome import Outcome
from sr360.results.pictures import feature_place
from sr360.study.context import Experiment
from sr360.study.evaluation import take_output
from sr360.study.ledger import Recorder
from sr360.tasks import Event


def _maps(experiment: Experiment, outcome: Outcome, image: Panorama) -> dict[int, Path]:
    variant, weights, store = outcome.variant, outcome.weights, experiment.store
    (small,) = make_inputs([image], variant.scale, experiment.protocol, store)
    work = {"feature_blocks": variant.method.feature_blocks}
    ledger, blocks = experiment.ledger(variant, weights, **work), list[int]()
    recorder = Recorder(ledger)
    if listing := ledger.find("features", f"{small.stem}.json"):
        stored = {block: ledger.find("features", f"{small.stem}-{block}.png") for block in read_json(listing)}
        if all(stored.values()):
            return {block: path for block, path in stored.items() if path}

    def listen(event: Event) -> None:
        recorder.listen(event)
        blocks.extend(map(int, event.get("blocks", [])))

    with store.scratch() as inputs, store.scratch() as outputs:
        shutil.copyfile(small, inputs / "image.png")
        experiment.run_job(variant, listen, weights, inputs=inputs, outputs=outputs, **work)
        maps = {block: recorder.place("features", f"{small.stem}-{block}.png") for block in blocks}
        for block, place in maps.items():
            write_png(place, take_output(outputs, str(block), inputs))
    write_json(recorder.place("features", f"{small.stem}.json"), blocks)
    return maps


def feature_pictures(experiment: Experiment, outcomes: list[Outcome], image: Panorama) -> dict[str, Path]:
    """By their place in the results, for the first scale and seed of each method that names its blocks."""
    return {
        feature_place(outcome.name, image.name, block): path
        for outcome in outcomes
        if outcome.variant.method.feature_blocks and outcome.evaluation
        if outcome.variant.scale == outcomes[0].variant.scale and not outcome.seed
        for block, path in _maps(experiment, outcome, image).items()
    }
