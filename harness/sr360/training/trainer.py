"""One network in training: its optimiser, its steps and the state that a checkpoint holds."""

import pickle
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from sr360.errors import MethodError
from sr360.files import replacing
from sr360.recipe import Recipe
from sr360.tasks import Job
from sr360.training.average import Average
from sr360.training.distributed import Ranks
from sr360.training.initial import initialise
from sr360.training.objective import Objective
from sr360.training.optimisers import build_optimiser
from sr360.worker.feeding import Fed
from sr360.worker.loading import load_strictly, renamed

CHECKPOINT_FORMAT = 1


class Trainer:
    def __init__(self, job: Job, recipe: Recipe, steps: int, ranks: Ranks) -> None:
        self.recipe, self.steps, self.ranks = recipe, steps, ranks
        self.objective = Objective.fitted(job, recipe)
        self.initialised = initialise(self.objective.model, job) if job.weights else None
        self.average = Average(self.objective.model, recipe.ema)
        self.network = Fed(self.objective.model, self.objective.feed, job.scale)
        self.shared = DistributedDataParallel(self.objective, find_unused_parameters=True) if ranks.size > 1 else None
        self.scaler = torch.GradScaler(job.device, enabled=recipe.precision == "float16")
        self.optimiser = build_optimiser(self.objective.rate_factors(recipe.rate_factors), recipe)
        self.done = 0
        self.losses = torch.zeros(steps, device=job.device)  # kept on the device, so that a step never waits for it
        self.terms: dict[str, Tensor] = {}  # the same for each named term of the loss
        self.validations: dict[int, float] = {}  # WS-PSNR by step
        self.initial_score: float | None = None  # of the weights that it starts from, if it took them whole

    def _backward(self, small: Tensor, reference: Tensor, last: bool) -> Tensor:
        """Gradients are exchanged only after a step's last batch."""
        mixed = self.recipe.precision != "float32"
        with self.shared.no_sync() if self.shared and not last else nullcontext():
            with torch.autocast(self.ranks.device, getattr(torch, self.recipe.precision) if mixed else None, mixed):
                loss: Tensor = (self.shared or self.objective)(small, reference) / self.recipe.accumulate
            self.scaler.scale(loss).backward()
        for name, term in self.objective.terms.items():
            self._log(name)[self.done] += term / self.recipe.accumulate
        return loss.detach()

    def _log(self, name: str) -> Tensor:
        if name not in self.terms:
            self.terms[name] = torch.zeros_like(self.losses)
        return self.terms[name]

    def step(self, batches: Iterator[tuple[Tensor, Tensor]]) -> None:
        """Takes the next `accumulate` batches."""
        for group in self.optimiser.param_groups:
            group["lr"] = group["factor"] * self.recipe.rate(self.done / self.steps)
        if self.recipe.freeze_norms_at is not None and self.done >= self.recipe.freeze_norms_at * self.steps:
            for layer in self.objective.model.modules():
                if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                    layer.eval()
        self.objective.chosen = self.recipe.loss_at(self.done / self.steps)
        self.optimiser.zero_grad()
        for remaining in reversed(range(self.recipe.accumulate)):
            self.losses[self.done] += self._backward(*next(batches), last=not remaining)
        if self.recipe.clip_norm:
            self.scaler.unscale_(self.optimiser)
            nn.utils.clip_grad_norm_(self.objective.parameters(), self.recipe.clip_norm)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.done += 1
        self.average.update(self.done)

    def save(self, path: Path) -> None:
        state = {
            "format": CHECKPOINT_FORMAT,
            "objective": self.objective.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "scaler": self.scaler.state_dict(),
            "losses": self.losses[: self.done].clone(),
            "validations": self.validations,
            "initial_score": self.initial_score,
            "terms": {name: log[: self.done].clone() for name, log in self.terms.items()},
            "average": self.average.means,
        }
        with replacing(path) as draft:
            torch.save(state, draft)

    def restore(self, path: Path) -> None:
        try:
            state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
            raise MethodError(f"Its checkpoint, {path.name}, is damaged. Delete it to train from the start.") from error
        if state["format"] > CHECKPOINT_FORMAT:
            raise MethodError(f"The checkpoint has format {state['format']}, which needs a newer sr360.")
        if len(state["losses"]) > self.steps:
            raise MethodError(f"The checkpoint is at step {len(state['losses'])}, past the last, {self.steps}.")
        load_strictly(self.objective, renamed(state["objective"], self.objective))
        self.optimiser.load_state_dict(state["optimiser"])
        self.scaler.load_state_dict(state["scaler"])
        self.done, self.validations = len(state["losses"]), state["validations"]
        self.losses[: self.done], self.initial_score = state["losses"], state.get("initial_score")
        for name, log in state.get("terms", {}).items():
            self._log(name)[: self.done] = log
        self.average.restore(state.get("average", []))
