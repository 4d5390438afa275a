"""The training loop of every method: steps, validation, checkpoints and the final weights."""

import csv
import io
import itertools
import math
import time
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from sr360.errors import MethodError
from sr360.files import write_text
from sr360.nn.pixels import to_float
from sr360.parallel import read_ahead
from sr360.tasks import (
    BEST_WEIGHTS,
    CHECKPOINT,
    CURVES,
    Job,
    Progress,
    Resumed,
    Saved,
    TakeStart,
    Train,
    Validated,
    emit,
)
from sr360.training.distributed import Ranks
from sr360.training.objective import start_evidence
from sr360.training.samplers import Sampler
from sr360.training.trainer import Trainer
from sr360.training.validation import as_arrays, validate, write_final_weights
from sr360.worker.evidence import same_start
from sr360.worker.inference import without_tf32
from sr360.worker.randomness import seed_everything
from sr360.worker.weights import write_weights

CHECKPOINT_SECONDS = 30
REPORT_SECONDS = 0.5
CURVE_POINTS = 200
GPU_READERS = 4  # threads; one cuts large batches more slowly than a GPU takes them


def prefetched(sampler: Sampler, numbers: range, device: str) -> Iterator[tuple[Tensor, Tensor]]:
    count = 1 if device == "cpu" else GPU_READERS
    readers = [read_ahead(sampler.__getitem__, numbers[first::count]) for first in range(count)]
    for batch in map(next, itertools.islice(itertools.cycle(readers), len(numbers))):
        # Only a copy from pinned memory does not wait for the GPU's earlier work.
        parts = (part.pin_memory() if device == "cuda" else part for part in map(torch.from_numpy, batch))
        small, reference = (part.to(device, non_blocking=True).contiguous() for part in parts)
        yield to_float(small), to_float(reference)


def spaced(steps: int, count: int) -> set[int]:
    """At most `count` evenly spaced step numbers, ending with the last."""
    return {math.ceil(steps * part / count) for part in range(1, count + 1)}


def check_finite(trainer: Trainer) -> None:
    broken = (~trainer.losses[: trainer.done].isfinite()).nonzero()
    if len(broken):
        raise MethodError(
            f"Training diverged: the loss of step {int(broken[0]) + 1} is not finite. Try a lower rate, such as "
            f"--set training.learning_rate={trainer.recipe.learning_rate / 4:g}."
        )


def write_curves(trainer: Trainer, job: Job) -> None:
    logs = [log.cpu().numpy() for log in (trainer.losses, *trainer.terms.values())]
    rows: list[list[object]] = [["step", "loss", "val_ws_psnr", *(f"loss_{name}" for name in trainer.terms)]]
    start = 0
    for step in sorted({*spaced(trainer.steps, CURVE_POINTS), *trainer.validations}):
        if step <= trainer.done:
            loss, *terms = (f"{log[start:step].mean():.6g}" for log in logs)
            rows.append([step, loss, trainer.validations.get(step, ""), *terms])
            start = step
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    write_text(job.outputs / CURVES, text.getvalue())


def score_on_val(trainer: Trainer, job: Job, task: Train) -> float:
    score = round(validate(trainer.network, job, task.val, trainer.ranks), 4)
    trainer.network.train()
    emit(Validated(trainer.done, trainer.steps, score))
    return score


def keep_if_best(trainer: Trainer, job: Job, task: Train) -> None:
    """Without validation images, the latest weights count as the best."""
    score = None
    if task.val:
        score = trainer.validations[trainer.done] = score_on_val(trainer, job, task)
    best = job.outputs / BEST_WEIGHTS
    if not trainer.ranks.leads or (best.exists() and score != max(trainer.validations.values(), default=None)):
        return
    state = trainer.objective.model.state_dict()
    record = task.record | {
        "names": list(state),  # in their order, in case the training ends under other names
        "chosen_step": trainer.done,
        "val_ws_psnr": score,
        "initial_val_ws_psnr": trainer.initial_score,
        "device": torch.cuda.get_device_name() if job.device == "cuda" else job.device,
        "torch": torch.__version__,
    }
    write_weights(best, as_arrays(state), record)


@without_tf32()
def train(job: Job, task: Train, ranks: Ranks) -> None:
    recipe, start = task.recipe, task.record["start"]
    height, width = start["size"]
    if not same_start(start, start_evidence(job, TakeStart(recipe, height, width))):
        raise MethodError(
            "Two starts with one seed differ. Its code has just changed, or it draws from a generator that sr360 "
            "cannot seed: use torch's, numpy's or Python's global one."
        )
    sampler = Sampler(job.inputs, task.train, recipe, job.seed, job.multiple)
    trainer = Trainer(job, recipe, task.record["steps"], ranks)
    if (job.outputs / CHECKPOINT).exists():
        trainer.restore(job.outputs / CHECKPOINT)
        emit(Resumed(trainer.done))
    elif trainer.initialised:
        emit(trainer.initialised)
        if task.val and not trainer.initialised.fresh:
            trainer.initial_score = score_on_val(trainer, job, task)

    validation_steps = spaced(trainer.steps, recipe.validations)
    saved = reported = time.monotonic()
    per_step = recipe.accumulate * ranks.size
    batches = prefetched(
        sampler, range(trainer.done * per_step + ranks.rank, trainer.steps * per_step, ranks.size), job.device
    )
    while trainer.done < trainer.steps:
        # Seeding each step makes dropout independent of where a run was resumed.
        seeds = np.random.SeedSequence([job.seed, trainer.done]).generate_state(ranks.size)
        seed_everything(int(seeds[ranks.rank]), trainer.objective)
        trainer.step(batches)
        validating = trainer.done in validation_steps
        if not validating and time.monotonic() - reported < REPORT_SECONDS:
            continue
        check_finite(trainer)
        if validating:
            with trainer.average.applied():
                keep_if_best(trainer, job, task)
        if ranks.leads and (validating or time.monotonic() - saved > CHECKPOINT_SECONDS):
            write_curves(trainer, job)
            trainer.save(job.outputs / CHECKPOINT)
            emit(Saved())
            saved = time.monotonic()
        emit(Progress(trainer.done, trainer.steps))
        reported = time.monotonic()
    if ranks.total(ranks.leads and not (job.outputs / BEST_WEIGHTS).exists()):  # only its checkpoint was left
        with trainer.average.applied():
            keep_if_best(trainer, job, task)
    write_final_weights(job, task, ranks)
