"""`harness paper --dry-run`: the jobs, with their time and disk estimated. It downloads and trains nothing."""

import math
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rich.filesize import decimal

from sr360.console import say
from sr360.data.prepare.named import NamedDataset
from sr360.images import read_image
from sr360.io.png import write_png
from sr360.metrics.scoring import score
from sr360.pipeline.paper.plan import COST_SIZE, SPLITS, Plan, find_weights
from sr360.plugins.dataset import Catalogue
from sr360.plugins.method import Variant
from sr360.report.tables.table import Cell, Column, Table
from sr360.study.context import Experiment
from sr360.tasks import Trial

USUAL_SIZE = (2048, 1024)
PNG_BYTES_PER_PIXEL = 1.5
# Float32 weights with two moments in the checkpoint, and float16 weights beside it.
STORED_BYTES_PER_PARAMETER = 14
PROFILING_PASSES = 5


class Item(NamedTuple):
    job: str
    seconds: float
    size: float


@dataclass(frozen=True)
class Extent:
    counts: dict[str, int]  # by split
    size: tuple[int, int]
    download: float = 0


def _extent(experiment: Experiment, plan: Plan) -> Extent:
    """A dataset that is not downloaded yet is taken at its word."""
    catalogue = Catalogue()
    if experiment.dataset in catalogue.datasets:
        named = NamedDataset(experiment.dataset, catalogue, experiment.store)
        if not named.plugin.demonstration and not named.manifest_path.exists():
            download = sum(source.megabytes for source in catalogue.sources(named.plugin).values()) * 1e6
            return Extent(catalogue.declared_counts(named.plugin), USUAL_SIZE, download)
    dataset = experiment.open_dataset()
    find_weights(plan, experiment, dataset)
    return Extent({split: len(images) for split, images in dataset.splits.items()}, dataset.images("test")[0].size)


def _trial(experiment: Experiment, variant: Variant, size: tuple[int, int]) -> dict[str, Any]:
    say(f"Measuring {variant.title}.")
    unbudgeted = replace(variant.recipe, steps=1, epochs=None)
    return experiment.ask(variant, trial=Trial(unbudgeted, size[0] // variant.scale, size[1] // variant.scale))


@cache
def _seconds_per_image(size: tuple[int, int]) -> float:
    """To write, read and score one output."""
    picture = np.random.default_rng(0).integers(100, 116, (size[1], size[0], 3), np.uint8)
    score(picture, picture)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        write_png(Path(folder, "picture.png"), picture)
        score(read_image(Path(folder, "picture.png")), picture)
        return time.perf_counter() - start


def _items(experiment: Experiment, plan: Plan, extent: Extent) -> Iterator[Item]:
    counts, pixels = {"train": 0, "val": 0, "test": 0} | extent.counts, math.prod(extent.size)
    # Ablations take the time of the network that they vary.
    like = {(variant.method.name, variant.scale): variant for variant in experiment.variants}
    trial = cache(lambda name, scale: _trial(experiment, like[name, scale], extent.size))

    def speed(variant: Variant) -> dict[str, Any]:
        return trial(variant.method.name, variant.scale)

    if extent.download:
        yield Item(f"Download and unpack {experiment.dataset}", math.nan, 2 * extent.download)
    trainings = [waiting[0] for waiting in plan.untrained()]
    for scale in sorted({outcome.variant.scale for outcome in trainings}):
        images = counts["train"] + counts["val"]
        yield Item(
            f"Unpack {images} images for ×{scale}",
            images * _seconds_per_image(extent.size),
            images * 3 * pixels * (1 + scale**-2),
        )
    for outcome in trainings:
        variant, recipe, measured = outcome.variant, outcome.variant.recipe, speed(outcome.variant)
        steps = recipe.total_steps(
            [extent.size[0] // variant.scale] * counts["train"], multiple=variant.method.multiple
        )
        seconds = (
            steps * measured["step_seconds"] + min(recipe.validations, steps) * counts["val"] * measured["pass_seconds"]
        )
        job = f"Train {variant.title}, seed {outcome.seed}: {steps:,} steps"
        yield Item(job, seconds, measured["parameters"] * STORED_BYTES_PER_PARAMETER)
    for study, outcomes in plan.studies.items():
        images = min(counts[SPLITS[study]], experiment.limit or counts[SPLITS[study]])
        passes = sum(speed(each.variant)["pass_seconds"] for each in outcomes if each.seed is not None)
        seconds = (images + PROFILING_PASSES) * passes + images * len(outcomes) * _seconds_per_image(extent.size)
        # The comparison's pictures are in the results as well as in the store.
        pictures = images * (len(outcomes) + (study == "comparison") * sum(not each.seed for each in outcomes))
        if outcomes:
            yield Item(
                f"Run the {study} study: {len(outcomes)} × {images} images",
                seconds,
                pictures * pixels * PNG_BYTES_PER_PIXEL,
            )
    if plan.costs:
        yield Item(f"Profile {len(plan.costs)} paper presets at {COST_SIZE[0]}×{COST_SIZE[1]}", math.nan, 0)


def estimate(experiment: Experiment, plan: Plan) -> Table:
    items = list(_items(experiment, plan, _extent(experiment, plan)))
    known = sum(item.seconds for item in items if not math.isnan(item.seconds))
    items.append(Item("In all", known, sum(item.size for item in items)))
    times = [
        Cell("?" if math.isnan(item.seconds) else str(timedelta(seconds=round(item.seconds))), item.seconds)
        for item in items
    ]
    columns = [
        Column.of_words("job", "Job", [item.job for item in items]),
        Column("seconds", "Time", times),
        Column("bytes", "Disk", [Cell(decimal(round(item.size)), item.size) for item in items]),
    ]
    remark = "Estimated from a few steps of each network. Finished trainings are left out; other stored work is not."
    return Table(f"Jobs: {experiment.venue}", columns, [remark, "? is not in the total."])
