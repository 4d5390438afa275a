"""The training loop of every method: steps, validation, checkpoints and the final weights."""

import math
import time
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor

from sr360.errors import MethodError
from sr360.files import write_text
from sr360.nn.pixels import to_float
from sr360.parallel import read_ahead
from sr360.worker.job import BEST_WEIGHTS, CURVES, FINAL_WEIGHTS, Job, Training, emit
from sr360.worker.strips import Strips
from sr360.worker.team import Team
from sr360.worker.trainer import Trainer
from sr360.worker.validation import validate
from sr360.worker.weights import write_weights

CHECKPOINT = "last.pt"
CHECKPOINT_SECONDS = 30
REPORT_SECONDS = 0.5
CURVE_POINTS = 200


def prefetched(strips: Strips, numbers: range, device: str) -> Iterator[tuple[Tensor, Tensor]]:
    for batch in read_ahead(strips.__getitem__, numbers):
        small, reference = (torch.from_numpy(part).to(device, non_blocking=True).contiguous() for part in batch)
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
    losses, lines, start = trainer.losses.cpu().numpy(), ["step,loss,val_ws_psnr"], 0
    for step in sorted({*spaced(trainer.steps, CURVE_POINTS), *trainer.validations}):
        if step <= trainer.done:
            lines.append(f"{step},{losses[start:step].mean():.6g},{trainer.validations.get(step, '')}")
            start = step
    write_text(job.outputs / CURVES, "\n".join(lines) + "\n")


def keep_if_best(trainer: Trainer, job: Job, training: Training) -> None:
    """Without validation images, the latest weights count as the best."""
    score = None
    if training.val:
        score = trainer.validations[trainer.done] = round(
            validate(trainer.objective.model, job, training.val, trainer.team), 4
        )
        emit("validated", done=trainer.done, total=trainer.steps, score=score)
    if not trainer.team.leads or score != max(trainer.validations.values(), default=None):
        return
    record = training.record | {
        "recipe": asdict(training.recipe),
        "seed": training.seed,
        "steps": trainer.steps,
        "processes": trainer.team.size,
        "chosen_step": trainer.done,
        "val_ws_psnr": score,
        "device": torch.cuda.get_device_name() if job.device == "cuda" else job.device,
        "torch": torch.__version__,
    }
    arrays = {key: tensor.cpu().numpy() for key, tensor in trainer.objective.model.state_dict().items()}
    write_weights(job.outputs / BEST_WEIGHTS, arrays, record)


def train(job: Job, training: Training, team: Team) -> None:
    recipe = training.recipe
    strips = Strips(job.inputs, training.train, recipe.batch, recipe.strip_width, training.seed)
    torch.manual_seed(training.seed)
    trainer = Trainer(job, recipe, recipe.total_steps([width for width, _ in strips.sizes], team.size), team)
    if (job.outputs / CHECKPOINT).exists():
        trainer.restore(job.outputs / CHECKPOINT)
        emit("resumed", done=trainer.done)

    validation_steps = spaced(trainer.steps, recipe.validations)
    saved = reported = time.monotonic()
    per_step = recipe.accumulate * team.size
    batches = prefetched(
        strips, range(trainer.done * per_step + team.rank, trainer.steps * per_step, team.size), job.device
    )
    while trainer.done < trainer.steps:
        # Seeding each step makes dropout independent of where a run was resumed.
        seeds = np.random.SeedSequence([training.seed, trainer.done]).generate_state(team.size)
        torch.manual_seed(int(seeds[team.rank]))
        trainer.step(batches)
        validating = trainer.done in validation_steps
        if not validating and time.monotonic() - reported < REPORT_SECONDS:
            continue
        check_finite(trainer)
        if validating:
            keep_if_best(trainer, job, training)
        if team.leads and (validating or time.monotonic() - saved > CHECKPOINT_SECONDS):
            write_curves(trainer, job)
            trainer.save(job.outputs / CHECKPOINT)
            saved = time.monotonic()
        emit("step", done=trainer.done, total=trainer.steps)
        reported = time.monotonic()
    if team.leads:
        (job.outputs / BEST_WEIGHTS).replace(job.outputs / FINAL_WEIGHTS)
