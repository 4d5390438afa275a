"""How a preset is trained."""

import math
from dataclasses import dataclass, field
from typing import ClassVar, Literal

# The shares of a run over which the "ramps" schedule rises from zero and falls back to it.
RISE, FALL = 0.05, 0.7

RECIPE_PREFIX = "training."  # before its keys, where they stand among a method's settings


@dataclass(frozen=True)
class Recipe:
    """The defaults are the one budget and schedule of all `lite` presets."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    steps: int = 1000
    epochs: float | None = None  # in place of `steps`; an epoch shows as many pixels as the training images have
    batch: int = 2
    accumulate: int = 1  # batches whose gradients make one step
    precision: Literal["float32", "float16", "bfloat16"] = "float32"
    strip_width: int = 16  # in input pixels; 0 is the whole panorama
    optimiser: Literal["soap", "adam", "sgd"] = "soap"
    learning_rate: float = 3e-3
    betas: tuple[float, float] | None = None  # by default the optimiser's usual ones; the first is SGD's momentum
    weight_decay: float = 0.0
    rate_factors: dict[str, float] = field(default_factory=dict)  # by a layer's attribute name
    clip_norm: float | None = None
    schedule: Literal["ramps", "cosine", "steps"] = "ramps"
    drops_at: tuple[float, ...] = ()  # for "steps": the fractions of the run after which the rate drops
    drop_factor: float = 0.5
    freeze_norms_at: float | None = None  # the fraction of the run after which batch norms keep their statistics
    validations: int = 4

    def __post_init__(self) -> None:
        for name in ("steps", "epochs", "batch", "accumulate", "learning_rate", "clip_norm", "validations"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise ValueError(f"{name} must be above 0, not {value}")
        if self.strip_width < 0:
            raise ValueError(f"strip_width must be 0 or more, not {self.strip_width}")

    def strip_columns(self, multiple: int) -> int:
        """For a network whose input width must be a multiple of this."""
        return -(-self.strip_width // multiple) * multiple

    def total_steps(self, widths: list[int], processes: int = 1, multiple: int = 1) -> int:
        """For training inputs of these widths."""
        if self.epochs is None:
            return self.steps
        strips = sum(width / (self.strip_columns(multiple) or width) for width in widths)
        return math.ceil(self.epochs * strips / (self.batch * self.accumulate * processes))

    def rate(self, progress: float) -> float:
        """The learning rate once a fraction `progress` of the steps is done."""
        if self.schedule == "ramps":
            return self.learning_rate * min(0.02 + progress / RISE, 1, (1 - progress) / FALL)
        if self.schedule == "cosine":
            return self.learning_rate * (1 + math.cos(math.pi * progress)) / 2
        return self.learning_rate * self.drop_factor ** sum(progress >= point for point in self.drops_at)
