"""How much a training saw, as its weights' record or run.json tells it, and the words for that."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from sr360.recipe import Recipe

BETWEEN_SEEDS = "; and "  # in the `weights` of a row whose seeds were trained differently


def _counted(count: int, noun: str, ending: str = "s") -> str:
    return f"{count:,} {noun}{ending * (count != 1)}"


class _Batches(BaseModel):
    batch: int = Recipe.batch
    accumulate: int = Recipe.accumulate
    strip_width: int = Recipe.strip_width
    patch: int = Recipe.patch


class Budget(BaseModel):
    steps: int
    dataset: str
    scale: int | None = None
    processes: int = 1
    patch: int = 0  # the side that was cut, where the images or the network did not allow the recipe's
    recipe: _Batches | None = None

    @classmethod
    def stages(cls, facts: dict[str, Any]) -> list["Budget"]:
        """Its own, then those of sr360's trainings before it. Empty if a stranger's run.json does not tell them."""
        try:
            return [cls(**each) for each in (facts, *facts.get("init", [])) if each.get("checked", True)]
        except (ValidationError, TypeError, AttributeError):
            return []

    def batch(self, *, strips: bool = False) -> str:
        """What a step sees. Strips are usual, so they are named only on request."""
        if not (recipe := self.recipe):
            return ""
        count = recipe.batch * recipe.accumulate * self.processes
        if side := self.patch or recipe.patch:
            return f" of {_counted(count, 'patch', 'es')} of {side}×{side}"
        if recipe.strip_width:
            return f" of {_counted(count, 'full-height strip')}" * strips
        return f" of {_counted(count, 'whole image')}"

    def __str__(self) -> str:
        """As in summary.csv and on the terminal."""
        return f"{_counted(self.steps, 'step')}{self.batch()} on {self.dataset}"

    def as_earlier(self, words: str = "") -> str:
        """As a stage that came before a training, in its own words or in others."""
        return f"after {words or self} at ×{self.scale}"


def as_one(stages: Sequence[Budget], *, strips: bool) -> str:
    """For a reader who does not know sr360. The latest stage comes first."""
    batches = {stage.batch(strips=strips) for stage in stages}
    steps = _counted(sum(stage.steps for stage in stages), "step") + (batches.pop() if len(batches) == 1 else "")
    datasets = dict.fromkeys(f'dataset "{stage.dataset}"' for stage in reversed(stages))
    scales = dict.fromkeys(f"×{stage.scale}" for stage in reversed(stages))
    chain = f", in {len(stages)} stages" * (len(stages) > 1) + f" at {' and '.join(scales)}" * (len(scales) > 1)
    return f"{steps} on {' and '.join(datasets)}{chain}"
