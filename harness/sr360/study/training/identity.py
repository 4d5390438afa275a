"""What a training is asked to do, and which training in the store already does that."""

import shlex
import uuid
from dataclasses import asdict

from filelock import FileLock

from sr360 import __version__
from sr360.console import say
from sr360.data.dataset import Dataset
from sr360.data.degrade import input_hashes, require_inputs
from sr360.data.leaks import identities
from sr360.errors import InputError, unknown_name
from sr360.files import digest, write_json
from sr360.plugins.code import source_digest
from sr360.study.candidate import Candidate
from sr360.study.context import Context
from sr360.study.training import first_release
from sr360.study.training.data import feasible_recipe, refuse_unfit_data
from sr360.study.training.initial import inheritance
from sr360.study.weights.file import Record, Weights, images_digest, recipe_of
from sr360.study.weights.recognition import recognised
from sr360.study.weights.sources import shipped
from sr360.study.weights.trainings import (
    DESCRIPTION,
    StoredTraining,
    has_settings,
    latest_first,
    stored_trainings,
    trainings_folder,
)
from sr360.tasks import rank_and_size
from sr360.worker.evidence import same_start


def describe(context: Context, candidate: Candidate, dataset: Dataset) -> Record:
    """What the weights will say of their origin. The device and the runtime are no part of it."""
    train, val, scale = dataset.images("train"), dataset.splits.get("val", []), candidate.scale
    refuse_unfit_data(candidate, dataset)
    require_inputs([*train, *val], scale, candidate.protocol)
    inputs, processes = input_hashes([*train, *val], scale, candidate.protocol, context.store), rank_and_size()[1]
    sizes = [image.input_size(scale) for image in train]
    record = {
        "method": candidate.method.name,
        "preset": candidate.preset,
        "scale": scale,
        "settings": candidate.settings,
        "code": source_digest(candidate.method.folder),
        "command": shlex.join(context.command),
        "sr360": __version__,
        "dataset": dataset.name,
        "degradation": candidate.protocol.degradation,
        "inputs": digest(sorted(inputs)) if inputs else None,
        **({"degrading": source_digest(candidate.protocol.folder)} if candidate.protocol.degrades else {}),
        "recipe": asdict(feasible_recipe(candidate)),
        "seed": candidate.seed or 0,
        "steps": candidate.recipe.total_steps(sizes, processes, candidate.method.multiple),
        "processes": processes,
        "train": identities(train),
        "val": identities(val),
    }
    side = max(candidate.recipe.sample_size(*size, candidate.method.multiple)[0] for size in sizes)
    if candidate.recipe.patch not in (0, side):
        record["patch"] = side
    return record | inheritance(candidate.initial, record)


def _same_task(record: Record, asked: Record, candidate: Candidate) -> bool:
    """Whether two trainings differ in nothing but, perhaps, the method's code and the order of their images."""

    def task(each: Record) -> object:
        data = images_digest(each), images_digest(each, "val"), each["degradation"], each.get("inputs", asked["inputs"])
        initial = [(stage["sha256"], stage["entry"]) for stage in each.get("init", [])[:1]]
        return recipe_of(each), each["seed"], each["processes"], data, initial

    return "recipe" in record and has_settings(record, candidate) and task(record) == task(asked)


def trained_as_asked(context: Context, candidate: Candidate, dataset: Dataset) -> Weights | None:
    """Weights that `harness train` would only make again. A budget in epochs may have been shared among processes."""
    if context.store.fresh:
        return None
    asked, own = describe(context, candidate, dataset), latest_first(context.store, candidate)
    for weights in filter(None, [shipped(candidate), *(each.weights() for each in own if each.finished)]):
        free = {key: weights.record.get(key) for key in ("processes", "steps") if candidate.recipe.epochs}
        if _same_task(weights.record, asked | free, candidate):
            weights = recognised(context, candidate, weights)
            if weights.standing == "same":
                return weights
    return None


def _has_todays_method(context: Context, candidate: Candidate, earlier: StoredTraining, asked: Record) -> bool:
    """Its network, loss and initial weights."""
    if earlier.finished:
        return recognised(context, candidate, earlier.weights()).standing == "same"
    if "start" in earlier.record:
        return same_start(earlier.record["start"], asked["start"])
    return first_release.has_source(candidate.method, earlier.record.get("code"))


def _earlier(context: Context, candidate: Candidate, dataset: Dataset, asked: Record) -> StoredTraining | None:
    """The latest training that this one repeats or continues."""
    # Under torchrun, another process may just have made the folder of a fresh training.
    trainings = [each for each in latest_first(context.store, candidate) if not (context.store.fresh and each.begun)]
    alike = [each for each in trainings if _same_task(each.record, asked, candidate)]
    if found := next((each for each in alike if _has_todays_method(context, candidate, each, asked)), None):
        return found
    if mute := [each for each in trainings if each.begun and not each.record]:
        splits = dataset.images("train"), dataset.splits.get("val", [])
        names = first_release.folder_names(candidate, *splits, asked["degradation"], asked["seed"], asked["processes"])
        if found := next((each for each in mute if each.folder.name in names), None):
            return found
    for each in (each for each in (*alike, *mute) if each.begun and rank_and_size()[0] == 0):
        cause = "had another network, loss or start" if each.record else "may have had other code or data"
        remedy = "It is kept." if each.finished else f"To go on from it all the same, pass --resume {each.name}."
        say(f"{candidate.title}: the training {each.name} {cause}. {remedy}", "yellow")
    return None


def _named(context: Context, candidate: Candidate, asked: Record, name: str) -> StoredTraining:
    trainings = stored_trainings(context.store, candidate)
    if not (training := trainings.get(name)):
        raise unknown_name("training to resume", name, trainings)
    if training.finished:
        raise InputError(f"{name} is finished. Score it with --weights {candidate.method.name}={name}.")
    if training.record and not _same_task(training.record, asked, candidate):
        raise InputError(f"{name} had other images, settings, recipe or seed, or another --init: see `harness cache`.")
    return training


def claim(
    context: Context, candidate: Candidate, dataset: Dataset, asked: Record, resume: str | None
) -> tuple[StoredTraining, Record]:
    """The training's folder, and its record. The lock lets the processes of torchrun agree on a new one."""
    parent = trainings_folder(context.store, candidate)
    parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{parent}.lock"):
        found = _named(context, candidate, asked, resume) if resume else _earlier(context, candidate, dataset, asked)
        training = found or StoredTraining(parent / uuid.uuid4().hex[:16])
        if training.finished:
            return training, training.record
        if training.record.get("adopted") or (resume and not _has_todays_method(context, candidate, training, asked)):
            asked = asked | {"adopted": True}
        write_json(training.folder / DESCRIPTION, asked)
    return training, asked
