"""Trains a candidate in the store, where a repeated command finds the checkpoint and goes on from it."""

import json
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sr360.console import progress_bar, say
from sr360.data.dataset import Dataset
from sr360.data.degrade import tell_unused_inputs
from sr360.data.training_set import make_training_set
from sr360.errors import InputError, MethodError
from sr360.files import file_sha256, replacing
from sr360.report.figures.curves import plot_curves
from sr360.store import Store, is_whole
from sr360.study.candidate import Candidate
from sr360.study.context import Context
from sr360.study.jobs import running
from sr360.study.training.curves import Curves
from sr360.study.training.data import feasible_recipe, refuse_unfit_data
from sr360.study.training.identity import claim, describe, trained_as_asked
from sr360.study.training.initial import with_initial
from sr360.study.weights.file import Record, Weights
from sr360.study.weights.recognition import start_of
from sr360.study.weights.trainings import DESCRIPTION
from sr360.tasks import CURVES, Drifted, Initialised, Progress, Resumed, Saved, Train, Validated, rank_and_size


def _told(event: Initialised) -> str:
    kinds = {"These start afresh": event.fresh, "The network has no place for": event.unused}
    left = [f"{kind}: {', '.join(names)}." for kind, names in kinds.items() if names]
    return " ".join([f"took {'part' if left else 'all'} of the weights that it starts from.", *left])


def _run(context: Context, candidate: Candidate, dataset: Dataset, folder: Path, record: Record) -> None:
    splits = dataset.images("train"), dataset.splits.get("val", [])
    recipe = feasible_recipe(candidate)
    arrays, train, val = make_training_set(*splits, candidate.scale, candidate.protocol, recipe, context.store)
    task, title, start = Train(recipe, train, val, record), candidate.title, time.monotonic()
    if rank_and_size()[0] == 0:
        say(f"{title}: its curves grow in {folder}")
    try:
        with (
            progress_bar(f"Training {title}") as advance,
            closing(Curves(folder, title)) as curves,
            running(
                context, replace(candidate, weights=candidate.initial_tensors), task, arrays, outputs=folder
            ) as job,
        ):
            for event in job:
                if isinstance(event, Progress) and event.total:
                    advance(event.done, event.total)
                elif rank_and_size()[0]:
                    continue
                elif isinstance(event, Initialised):
                    say(f"{title}: {_told(event)}")
                elif isinstance(event, Resumed):
                    say(f"{title}: resuming after step {event.step}.")
                    curves.logged = event.step
                elif isinstance(event, Saved):
                    curves.update()
                elif isinstance(event, Validated):
                    say(f"{title}: {event.score:.2f} dB on val at step {event.step}/{event.total}.")
                elif isinstance(event, Drifted):
                    scores = f"{event.found:.3f} dB on val, not {event.reported:.3f}"
                    question = "Is all that it learns in its state_dict()?"
                    say(f"{title}: loaded afresh, its weights score {scores}. {question}", "yellow")
    except MethodError as error:
        if rank_and_size()[1] == 1 and list(folder.iterdir()) == [folder / DESCRIPTION]:  # it never began
            shutil.rmtree(folder)
            raise
        raise MethodError(f"{error} Its files are in {folder}.", error.log) from error
    if rank_and_size()[0] == 0:
        plot_curves(folder / CURVES, title)
    say(f"{candidate.title}: trained in {time.monotonic() - start:.0f} s.")


def train(context: Context, candidate: Candidate, resume: str | None = None) -> Weights:
    dataset, candidate = context.training_set(candidate.train), with_initial(context, candidate)
    asked = describe(context, candidate, dataset)
    width, height = dataset.images("train")[0].input_size(candidate.scale)
    asked["start"] = start_of(context, candidate, candidate.recipe, asked["seed"], [height, width])
    (training, record), rank = claim(context, candidate, dataset, asked, resume), rank_and_size()[0]
    try:
        with nullcontext() if rank else FileLock(f"{training.folder}.lock", blocking=False):
            if not training.finished:
                _run(context, candidate, dataset, training.folder, record)
            elif record["code"] == asked["code"]:
                say(f"{candidate.title}: already trained with these images, settings and seed.")
            else:
                say(
                    f"{candidate.title}: already trained. Its code has changed, but not its initial weights, its "
                    "outputs or its loss. Pass --fresh if the change acts only later in a training."
                )
    except Timeout:
        raise MethodError("Another process is running the same training.") from None
    if rank == 0 and not is_whole(training.folder / "curves.png"):
        plot_curves(training.folder / CURVES, candidate.title)
    weights = training.weights()
    before, after = (weights.record.get(key) for key in ("initial_val_ws_psnr", "val_ws_psnr"))
    if rank == 0 and before is not None and after < before:
        say(
            f"{candidate.title}: it is {before - after:.3f} dB worse on val than the weights that it started from. "
            "Try a lower training.learning_rate, or more steps.",
            "yellow",
        )
    return weights


def _identity(candidate: Candidate) -> str:
    """Candidates share a training if, and only if, this is equal."""
    own = candidate.method.name, candidate.preset, candidate.scale, candidate.settings, asdict(candidate.recipe)
    parent = candidate.parent
    start = (_identity(parent) if parent.train else parent.key) if parent else candidate.init
    return json.dumps([own, candidate.seed, candidate.train, start], sort_keys=True)


def missing_trainings(candidates: Sequence[Candidate]) -> dict[str, Candidate]:
    """The first candidate that waits for each. Earlier stages come first."""
    missing: dict[str, Candidate] = {}
    for candidate in sorted(candidates, key=lambda each: each.stage):
        if candidate.train and not candidate.weights:
            missing.setdefault(_identity(candidate), candidate)
    return missing


def _stage_by_stage(
    context: Context, candidates: Sequence[Candidate], work: Callable[[dict[str, Candidate]], list[dict[str, Any]]]
) -> list[Candidate]:
    """`work` gets the missing trainings of a stage, with their initial weights, and returns the fields that it set."""
    for stage in sorted({each.stage for each in candidates}):
        known = {each.key: each.weights for each in candidates}
        candidates = [with_initial(context, each, known) for each in candidates]
        missing = missing_trainings([each for each in candidates if each.stage == stage])
        ended = dict(zip(missing, work(missing), strict=True))
        candidates = [replace(each, **ended.get(_identity(each), {})) for each in candidates]
    return list(candidates)


def find_trained(context: Context, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Only weights with the study's data, recipe, seed and start will do, or its tables would be unfair."""

    def find(each: Candidate) -> dict[str, Any]:
        if each.parent and not each.initial:
            return {}
        return {"weights": trained_as_asked(context, each, context.training_set(each.train))}

    return _stage_by_stage(context, candidates, lambda missing: list(map(find, missing.values())))


def train_missing(context: Context, candidates: Sequence[Candidate]) -> list[Candidate]:
    order = list(missing_trainings(candidates))

    def run(item: tuple[str, Candidate]) -> dict[str, Any]:
        key, candidate = item
        say(f"Training {order.index(key) + 1} of {len(order)}: {candidate.title}, seed {candidate.seed}.")
        try:
            if candidate.parent and not candidate.initial:
                raise MethodError(f"It starts from {candidate.parent.title}, which has no weights.")
            return {"weights": train(context, candidate).pinned(context.scratch)}
        except MethodError as error:
            say(f"{candidate.title} was not trained. {error.with_log}", "red")
            return {"failure": error}

    return _stage_by_stage(context, candidates, lambda missing: context.side_by_side(run, list(missing.items())))


def export_weights(weights: Path, candidate: Candidate, out: Path, store: Store) -> Path:
    """Copies weights to where a method ships them. Others that were there may be the only copy, so they are kept."""
    target = out / candidate.method.name / "weights" / candidate.shipped_weights.name
    if candidate.method.loads_checkpoints:  # the file alone is a method
        target = out / f"{candidate.name}-tuned.safetensors"
    if target.exists() and (earlier := file_sha256(target)) != file_sha256(weights):
        name = f"{candidate.method.name}-{earlier[:12]}-{target.name}"
        kept = store.file("replaced", name, lambda draft: shutil.copyfile(target, draft))
        say(f"The weights that were at {target} are kept as {kept}")
    with replacing(target) as draft:
        shutil.copyfile(weights, draft)
    return target


def _announce(weights: Weights, candidate: Candidate, place: Path) -> None:
    record = weights.record
    quality = (
        f"kept step {record['chosen_step']}, with {record['val_ws_psnr']:.2f} dB on val"
        if record["val"]
        else "kept the last step, for want of val images"
    )
    say(f"{candidate.title}: {quality}.\n  Weights: {place}\n  Curves: {weights.path.with_name('curves.png')}")


def train_all(context: Context, candidates: Sequence[Candidate], out: Path | None, resume: str | None) -> bool:
    """`harness train`. Says whether every training succeeded."""
    trainable = [candidate for candidate in candidates if candidate.method.learns]
    if not trainable:
        raise InputError("None of these methods has anything to train.")
    if resume and (len(trainable) > 1 or context.store.fresh):
        raise InputError("--resume takes one method and one scale, and no --fresh.")
    if first := next((candidate for candidate in trainable if candidate.train), None):
        dataset = context.training_set(first.train)
        for candidate in trainable:
            refuse_unfit_data(candidate, dataset)
        flat = sum(image.flat for image in dataset.images("train"))
        kind = f", {flat} of them flat photographs" * bool(flat)
        say(f"Training on {len(dataset.images('train'))} images of {dataset.name}{kind}: {context.venue}.")
        tell_unused_inputs(dataset.images("train"), [candidate.scale for candidate in trainable], first.protocol)
    if idle := dict.fromkeys(candidate.label for candidate in candidates if not candidate.method.learns):
        say(f"Nothing to train in {', '.join(idle)}.")

    def run(candidate: Candidate) -> bool:
        try:
            if candidate.unavailable:
                raise MethodError(candidate.unavailable)
            weights = train(context, candidate, resume)
        except MethodError as error:
            say(f"{candidate.title} was not trained. {error.with_log}", "red")
            return False
        if rank_and_size()[0] == 0:
            place = export_weights(weights.path, candidate, out, context.store) if out else weights.path
            _announce(weights, candidate, place)
        return True

    return all(context.side_by_side(run, trainable))
