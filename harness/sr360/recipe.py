"""How a preset is trained."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

# The shares of a run over which the "ramps" schedule rises from zero and falls back to it.
RISE, FALL = 0.05, 0.7
WARM_UP = 0.01  # of the "linear" schedule

RECIPE_PREFIX = "training."  # before its keys, where they stand among a method's settings
RECIPE_LISTS = [RECIPE_PREFIX + key for key in ("augment", "betas", "drops_at")]

LossName = Literal["l1", "mse", "rms", "charbonnier", "ws_l1", "ws_mse"]
Augmentation = Literal["flip", "turn", "colours"]
COPIES = ("shifts", "rolls", "rotations")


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
    patch: int = 0  # the side of square patches in input pixels, in place of strips
    sampling: Literal["uniform", "error"] = "uniform"  # or more often where bicubic's weighted error is large
    augment: tuple[Augmentation, ...] = ()
    # Copies of each image, which are made before it is degraded.
    shifts: int = 0  # by part of an input pixel
    rolls: int = 0  # about the polar axis
    rotations: int = 0  # on the sphere
    loss: LossName | None = None  # by default the method's own
    late_loss: LossName | None = None
    late_loss_at: float = 0.5  # the fraction of the run after which it takes over
    optimiser: Literal["soap", "adam", "adamw", "sgd"] = "soap"
    learning_rate: float = 3e-3
    betas: tuple[float, float] | None = None  # by default the optimiser's usual ones; the first is SGD's momentum
    weight_decay: float = 0.0
    decoupled_decay: bool | None = None  # the decay bypasses the gradient; by default as the optimiser was published
    ema: float | None = None  # the decay of a moving average of the weights, which is then what is kept
    rate_factors: dict[str, float] = field(default_factory=dict)  # by a layer's attribute name
    clip_norm: float | None = None
    schedule: Literal["ramps", "linear", "cosine", "steps"] = "ramps"
    drops_at: tuple[float, ...] = ()  # for "steps": the fractions of the run after which the rate drops
    drop_factor: float = 0.5
    freeze_norms_at: float | None = None  # the fraction of the run after which batch norms keep their statistics
    validations: int = 4

    def __post_init__(self) -> None:
        for name in ("steps", "epochs", "batch", "accumulate", "learning_rate", "clip_norm", "validations"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise ValueError(f"{name} must be above 0, not {value}")
        for name in ("strip_width", "patch", *COPIES):
            if (value := getattr(self, name)) < 0:
                raise ValueError(f"{name} must be 0 or more, not {value}")
        for name in ("ema", "late_loss_at"):
            if (value := getattr(self, name)) is not None and not 0 < value < 1:
                raise ValueError(f"{name} must lie between 0 and 1, not {value}")
        if "turn" in self.augment and not self.patch:
            raise ValueError("a strip cannot be turned: set patch, or leave 'turn' out of augment")
        if self.patch and self.weighs_rows:
            raise ValueError("a patch has no latitude for a ws_ loss: take another loss, with sampling = 'error'")
        if self.decoupled_decay and self.optimiser == "sgd":
            raise ValueError("decoupled_decay is for soap and adam, not sgd")

    @property
    def decouples(self) -> bool:
        asked = self.optimiser == "soap" if self.decoupled_decay is None else self.decoupled_decay
        return asked or self.optimiser == "adamw"

    @property
    def weighs_rows(self) -> bool:
        return any(name and name.startswith("ws_") for name in (self.loss, self.late_loss))

    def strip_columns(self, multiple: int) -> int:
        """For a network whose input width must be a multiple of this."""
        return -(-self.strip_width // multiple) * multiple

    def patch_side(self, multiple: int) -> int:
        return -(-self.patch // multiple) * multiple

    def sample_size(self, width: int, height: int, multiple: int) -> tuple[int, int]:
        """The width and height of what is cut from an input of this size."""
        side = min(self.patch_side(multiple), width, height)
        return (side, side) if side else (self.strip_columns(multiple) or width, height)

    def total_steps(self, sizes: Sequence[tuple[int, int]], processes: int = 1, multiple: int = 1) -> int:
        """For training inputs of these widths and heights."""
        if self.epochs is None:
            return self.steps
        samples = sum(math.prod(size) / math.prod(self.sample_size(*size, multiple)) for size in sizes)
        return math.ceil(self.epochs * samples / (self.batch * self.accumulate * processes))

    def loss_at(self, progress: float) -> LossName | None:
        return self.late_loss if self.late_loss and progress >= self.late_loss_at else self.loss

    def rate(self, progress: float) -> float:
        """The learning rate once a fraction `progress` of the steps is done."""
        if self.schedule == "ramps":
            return self.learning_rate * min(0.02 + progress / RISE, 1, (1 - progress) / FALL)
        if self.schedule == "linear":
            return self.learning_rate * min(0.02 + progress / WARM_UP, 1 - progress)
        if self.schedule == "cosine":
            return self.learning_rate * (1 + math.cos(math.pi * progress)) / 2
        return self.learning_rate * self.drop_factor ** sum(progress >= point for point in self.drops_at)
