"""One network in training: its loss, its optimiser and the state that a checkpoint holds."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from sr360.errors import MethodError
from sr360.files import replacing
from sr360.nn.losses import l1
from sr360.worker.job import Job
from sr360.worker.loading import build_model, import_plugin, is_trainable
from sr360.worker.recipe import Recipe

CHECKPOINT_FORMAT = 1


class Objective(nn.Module):
    """A network with its loss. A loss that is a module, such as an adversary, is trained and saved along with it."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.model = build_model(job)
        if not is_trainable(self.model):
            raise MethodError("It has no parameters to train.")
        plugin = import_plugin(job.method)
        self.loss = plugin.build_loss(self.model) if hasattr(plugin, "build_loss") else l1
        self.to(job.device)

    def forward(self, small: Tensor, reference: Tensor) -> Tensor:
        return self.loss(self.model, small, reference)


def build_optimiser(objective: Objective, recipe: Recipe) -> torch.optim.Optimizer:
    by_factor = defaultdict(list)
    for name, weight in objective.named_parameters():
        factors = (factor for prefix, factor in recipe.rate_factors.items() if name.startswith(f"model.{prefix}"))
        if weight.requires_grad:
            by_factor[next(factors, 1.0)].append(weight)
    groups = [{"params": weights, "factor": factor} for factor, weights in by_factor.items()]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=recipe.betas[0], weight_decay=recipe.weight_decay)
    return torch.optim.Adam(groups, betas=recipe.betas, weight_decay=recipe.weight_decay, foreach=True)


class Trainer:
    def __init__(self, job: Job, recipe: Recipe, steps: int) -> None:
        self.recipe, self.steps = recipe, steps
        self.objective = Objective(job).train()
        self.optimiser = build_optimiser(self.objective, recipe)
        self.done = 0
        self.losses = torch.zeros(steps, device=job.device)  # kept on the device, so that a step never waits for it
        self.validations: dict[int, float] = {}  # WS-PSNR by step

    def step(self, small: Tensor, reference: Tensor) -> None:
        for group in self.optimiser.param_groups:
            group["lr"] = group["factor"] * self.recipe.rate(self.done / self.steps)
        self.optimiser.zero_grad()
        loss = self.objective(small, reference)
        loss.backward()
        if self.recipe.clip_norm:
            nn.utils.clip_grad_norm_(self.objective.parameters(), self.recipe.clip_norm)
        self.optimiser.step()
        self.losses[self.done] = loss.detach()
        self.done += 1

    def save(self, path: Path) -> None:
        state = {
            "format": CHECKPOINT_FORMAT,
            "objective": self.objective.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "losses": self.losses[: self.done].clone(),
            "validations": self.validations,
        }
        with replacing(path) as draft:
            torch.save(state, draft)

    def restore(self, path: Path) -> None:
        state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        if state["format"] > CHECKPOINT_FORMAT:
            raise MethodError(f"The checkpoint has format {state['format']}, which needs a newer sr360.")
        self.objective.load_state_dict(state["objective"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.done, self.validations = len(state["losses"]), state["validations"]
        self.losses[: self.done] = state["losses"]
