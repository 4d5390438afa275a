"""Gets the feature maps of figure 5."""

import shutil
from pathlib import Path

from sr360.data.degrade import make_inputs
from sr360.data.panorama import Panorama
from sr360.files import digest, read_json, write_json
from sr360.pipeline.evaluation import take_output
from sr360.pipeline.experiment import Experiment
from sr360.pipeline.outcome import Outcome
from sr360.png import write_png
from sr360.report.pictures import feature_place
from sr360.store import is_whole
from sr360.worker.job import Event


def _maps(experiment: Experiment, outcome: Outcome, image: Panorama) -> dict[int, Path]:
    variant, weights, store = outcome.variant, outcome.weights, experiment.store
    (small,) = make_inputs([image], variant.scale, experiment.protocol, store)
    pattern = variant.method.feature_blocks
    key = digest(
        experiment.network_key(variant, "sr360.worker.features"), pattern, weights and weights.sha256, small.stem
    )

    def make(listing: Path) -> None:
        blocks = []
        with store.scratch() as inputs, store.scratch() as outputs:

            def keep(event: Event) -> None:
                if event["kind"] == "features":
                    blocks.append(block := int(event["block"]))
                    write_png(store.path("features", f"{key}-{block}.png"), take_output(outputs, str(block), inputs))

            shutil.copyfile(small, inputs / "image.png")
            work = {"inputs": inputs, "outputs": outputs, "feature_blocks": pattern}
            experiment.run_job(variant, keep, weights=weights and weights.path, **work)
        write_json(listing, blocks)

    if not all(map(is_whole, store.root.glob(f"features/{key}-*.png"))):
        store.path("features", f"{key}.json").unlink(missing_ok=True)
    blocks = read_json(store.file("features", f"{key}.json", make))
    return {block: store.path("features", f"{key}-{block}.png") for block in blocks}


def feature_pictures(experiment: Experiment, outcomes: list[Outcome], image: Panorama) -> dict[str, Path]:
    """By their place in the results, for the first scale and seed of each method that names its blocks."""
    return {
        feature_place(outcome.name, image.name, block): path
        for outcome in outcomes
        if outcome.variant.method.feature_blocks and outcome.evaluation
        if outcome.variant.scale == outcomes[0].variant.scale and not outcome.seed
        for block, path in _maps(experiment, outcome, image).items()
    }
