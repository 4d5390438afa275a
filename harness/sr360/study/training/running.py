"""Trains a variant in the store, where a repeated command finds the checkpoint and goes on from it."""

import shutil
import time
from contextlib import nullcontext
from pathlib import Path

from filelock import FileLock, Timeout

from sr360.console import progress_bar, say
from sr360.data.dataset import Dataset
from sr360.data.degrade import tell_unused_inputs
from sr360.data.export import make_training_set
from sr360.errors import InputError, MethodError
from sr360.files import file_sha256, replacing
from sr360.plugins.method import Variant
from sr360.report.figures.curves import plot_curves
from sr360.store import Store, is_whole
from sr360.study.context import Experiment
from sr360.study.training.identity import claim, describe
from sr360.study.weights.file import Record, Weights
from sr360.study.weights.recognition import start_of
from sr360.tasks import CURVES, Event, Training, rank_and_size


def _run(experiment: Experiment, variant: Variant, dataset: Dataset, folder: Path, record: Record) -> None:
    images, count = [*dataset.images("train"), *dataset.splits.get("val", [])], len(dataset.images("train"))
    arrays = make_training_set(images, variant.scale, experiment.protocol, experiment.store)
    names, start = [str(index) for index in range(len(images))], time.monotonic()

    def listen(event: Event) -> None:
        if event["kind"] == "step":
            advance(event["done"], event["total"])
        elif rank_and_size()[0]:
            return
        elif event["kind"] == "resumed":
            say(f"{variant.title}: resuming after step {event['done']}.")
        elif event["kind"] == "validated":
            say(f"{variant.title}: {event['score']:.2f} dB on val at step {event['done']}/{event['total']}.")
        elif event["kind"] == "unsaved":
            say(
                f"{variant.title}: loaded afresh, its weights score {event['found']:.3f} dB on val, not "
                f"{event['reported']:.3f}. Is all that it learns in its state_dict()?",
                "yellow",
            )

    training = Training(variant.recipe, names[:count], names[count:], record)
    with progress_bar(f"Training {variant.title}") as advance:
        try:
            experiment.run_job(variant, listen, seed=record["seed"], inputs=arrays, outputs=folder, training=training)
        except MethodError as error:
            raise MethodError(f"{error} Its files are in {folder}.", error.log) from error
    say(f"{variant.title}: trained in {time.monotonic() - start:.0f} s.")


def train(experiment: Experiment, variant: Variant, dataset: Dataset, seed: int, resume: str | None = None) -> Weights:
    asked = describe(experiment, variant, dataset, seed)
    width, height = (side // variant.scale for side in dataset.images("train")[0].trimmed_size(variant.scale))
    asked["start"] = start_of(experiment, variant, variant.recipe, seed, [height, width])
    (training, record), rank = claim(experiment, variant, dataset, asked, resume), rank_and_size()[0]
    try:
        with nullcontext() if rank else FileLock(f"{training.folder}.lock", blocking=False):
            if not training.finished:
                _run(experiment, variant, dataset, training.folder, record)
            elif record["code"] == asked["code"]:
                say(f"{variant.title}: already trained with these images, settings and seed.")
            else:
                say(
                    f"{variant.title}: already trained. Its code has changed, but not its initial weights, its outputs "
                    "or its loss. Pass --fresh if the change acts only later in a training."
                )
    except Timeout:
        raise MethodError("Another process is running the same training.") from None
    if rank == 0 and not is_whole(training.folder / "curves.png"):
        plot_curves(training.folder / CURVES, variant.title)
    return training.weights()


def export_weights(weights: Path, variant: Variant, out: Path, store: Store) -> Path:
    """Copies weights to where a method ships them. Others that were there may be the only copy, so they are kept."""
    target = out / variant.method.name / "weights" / variant.shipped_weights.name
    if target.exists() and (earlier := file_sha256(target)) != file_sha256(weights):
        name = f"{variant.method.name}-{earlier[:12]}-{target.name}"
        kept = store.file("replaced", name, lambda draft: shutil.copyfile(target, draft))
        say(f"The weights that were at {target} are kept as {kept}")
    with replacing(target) as draft:
        shutil.copyfile(weights, draft)
    return target


def _announce(weights: Weights, variant: Variant, place: Path) -> None:
    record = weights.record
    quality = (
        f"kept step {record['chosen_step']}, with {record['val_ws_psnr']:.2f} dB on val"
        if record["val"]
        else "kept the last step, for want of val images"
    )
    say(f"{variant.title}: {quality}.\n  Weights: {place}\n  Curves: {weights.path.with_name('curves.png')}")


def train_all(experiment: Experiment, out: Path | None, resume: str | None) -> bool:
    """`harness train`. Says whether every training succeeded."""
    trainable = [variant for variant in experiment.variants if variant.method.learns]
    if not trainable:
        raise InputError("None of these methods has anything to train.")
    if resume and (len(trainable) > 1 or experiment.store.fresh):
        raise InputError("--resume takes one method and one scale, and no --fresh.")
    dataset, failed = experiment.open_dataset(), []
    say(f"Training on {len(dataset.images('train'))} images of {dataset.name}: {experiment.venue}.")
    if idle := dict.fromkeys(variant.label for variant in experiment.variants if not variant.method.learns):
        say(f"Nothing to train in {', '.join(idle)}.")
    tell_unused_inputs(dataset.images("train"), [variant.scale for variant in trainable], experiment.protocol)

    def run(variant: Variant) -> None:
        try:
            if variant.unavailable:
                raise MethodError(variant.unavailable)
            weights = train(experiment, variant, dataset, experiment.seed or 0, resume)
        except MethodError as error:
            say(f"{variant.title} was not trained. {error.with_log}", "red")
            failed.append(variant)
            return
        if rank_and_size()[0] == 0:
            place = export_weights(weights.path, variant, out, experiment.store) if out else weights.path
            _announce(weights, variant, place)

    experiment.side_by_side(run, trainable)
    return not failed
