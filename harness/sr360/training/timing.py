"""A short measurement from which the time of a whole training is estimated. It needs no data."""

import itertools
from functools import partial

import torch

from sr360.tasks import Job, Trial
from sr360.training.distributed import Ranks
from sr360.training.trainer import Trainer
from sr360.worker.profiling import median_seconds
from sr360.worker.tracing import emit_result

WIDEST_STRIP = 32  # wider work is measured at this width, and scaled
MOST_STEPS = 100_000


def run_trial(job: Job, trial: Trial) -> None:
    recipe, synchronise = trial.recipe, torch.get_device_module(job.device).synchronize
    trainer = Trainer(job, recipe, MOST_STEPS, Ranks(0, 1, job.device))
    wanted = recipe.strip_width or trial.width
    # A GPU would idle on a narrow strip, and has the time for the real one.
    step_width, pass_width = (
        min(width, WIDEST_STRIP) if job.device == "cpu" else width for width in (wanted, trial.width)
    )

    def noise(batch: int, width: int, scale: int = 1) -> torch.Tensor:
        return torch.rand(batch, trial.height * scale, width * scale, 3, device=job.device).permute(0, 3, 1, 2)

    batch = noise(recipe.batch, step_width), noise(recipe.batch, step_width, job.scale)
    step = partial(trainer.step, itertools.repeat(batch))
    step()
    step_seconds = median_seconds([step], synchronise) * wanted / step_width
    with torch.no_grad():
        forward = partial(trainer.network.eval(), noise(1, pass_width))
        forward()
        pass_seconds = median_seconds([forward], synchronise) * trial.width / pass_width
    parameters = sum(weight.numel() for weight in trainer.objective.parameters())
    emit_result("answer", step_seconds=step_seconds, pass_seconds=pass_seconds, parameters=parameters)
