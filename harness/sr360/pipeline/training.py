"""Trains a variant in the store, where a repeated command finds the checkpoint and goes on from it."""

import shutil
import time
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

from sr360 import __version__
from sr360.console import progress_bar, say
from sr360.data.dataset import Dataset
from sr360.data.leaks import identities
from sr360.data.training_set import make_training_set
from sr360.errors import InputError, MethodError
from sr360.files import digest, file_sha256, replacing
from sr360.pipeline.experiment import Experiment
from sr360.plugins.code import code_digest, network_digest
from sr360.plugins.method import Variant
from sr360.report.figures.curves import plot_curves
from sr360.store import Store, is_whole
from sr360.worker.job import CURVES, FINAL_WEIGHTS, Event, Training, team_place
from sr360.worker.weights import read_record


def trainings_folder(store: Store, variant: Variant) -> Path:
    return store.path("trained", variant.method.name) / f"{variant.preset}-x{variant.scale}"


def _describe(experiment: Experiment, variant: Variant, dataset: Dataset, seed: int) -> Training:
    train, val = dataset.images("train"), dataset.splits.get("val", [])
    names = [str(index) for index in range(len(train) + len(val))]
    record = {
        "method": variant.method.name,
        "preset": variant.preset,
        "scale": variant.scale,
        "settings": variant.settings,
        "code": network_digest(variant.method.folder),
        "command": experiment.command_line,
        "sr360": __version__,
        "dataset": dataset.name,
        "degradation": experiment.protocol.degradation,
        "train": identities(train),
        "val": identities(val),
    }
    return Training(variant.recipe, seed, names[: len(train)], names[len(train) :], record)


def train(experiment: Experiment, variant: Variant, dataset: Dataset, seed: int) -> Path:
    """Returns the folder with the weights, the checkpoint and the curves."""
    training = _describe(experiment, variant, dataset, seed)
    images = [*dataset.images("train"), *dataset.splits.get("val", [])]
    arrays = make_training_set(images, variant.scale, experiment.protocol, experiment.store)
    rank, processes = team_place()
    # The device and the runtime are left out, so that a run can be resumed elsewhere.
    code = code_digest("sr360.worker.training", plugin=variant.method.folder)
    key = digest(code, variant.settings, asdict(variant.recipe), seed, arrays.name, training.train, processes)
    folder = trainings_folder(experiment.store, variant) / key[:16]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with (
            nullcontext() if rank else FileLock(f"{folder}.lock", blocking=False),
            progress_bar(f"Training {variant.title}") as advance,
        ):

            def listen(event: Event) -> None:
                if event["kind"] == "resumed":
                    say(f"{variant.title}: resuming after step {event['done']}.")
                elif event["kind"] == "validated" and rank == 0:
                    say(f"{variant.title}: {event['score']:.2f} dB on val at step {event['done']}/{event['total']}.")
                elif event["kind"] == "step":
                    advance(event["done"], event["total"])

            if (folder / FINAL_WEIGHTS).exists():
                say(f"{variant.title}: already trained with these images, settings and seed.")
            else:
                start = time.monotonic()
                try:
                    experiment.run_job(variant, listen, weights=None, inputs=arrays, outputs=folder, training=training)
                except MethodError as error:
                    raise MethodError(f"{error} Its files are in {folder}.", error.log) from error
                say(f"{variant.title}: trained in {time.monotonic() - start:.0f} s.")
    except Timeout:
        raise MethodError("Another process is running the same training.") from None
    if rank == 0:
        if not is_whole(folder / "curves.png"):
            plot_curves(folder / CURVES, variant.title)
        # `harness run` takes the weights of the latest training.
        (folder / FINAL_WEIGHTS).touch()
    return folder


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


def _announce(weights: Path, variant: Variant, curves: Path) -> None:
    record = read_record(weights)
    quality = (
        f"kept step {record['chosen_step']}, with {record['val_ws_psnr']:.2f} dB on val"
        if record["val"]
        else "kept the last step, for want of val images"
    )
    say(f"{variant.title}: {quality}.\n  Weights: {weights}\n  Curves: {curves}")


def train_all(experiment: Experiment, seed: int, out: Path | None) -> bool:
    """`harness train`. Says whether every training succeeded."""
    trainable = [variant for variant in experiment.variants if variant.method.learns]
    if not trainable:
        raise InputError("None of these methods has anything to train.")
    dataset, failed = experiment.open_dataset(), []
    say(f"Training on {len(dataset.images('train'))} images of {dataset.name}: {experiment.venue}.")

    def run(variant: Variant) -> None:
        try:
            if variant.unavailable:
                raise MethodError(variant.unavailable)
            folder = train(experiment, variant, dataset, seed)
        except MethodError as error:
            say(f"{variant.title} was not trained. {error.with_log}", "red")
            failed.append(variant)
            return
        if team_place()[0] == 0:
            weights = folder / FINAL_WEIGHTS
            _announce(
                export_weights(weights, variant, out, experiment.store) if out else weights,
                variant,
                folder / "curves.png",
            )

    experiment.side_by_side(run, trainable)
    return not failed
