"""One network to measure: a method at one preset and scale, with its settings, recipe, seed and weights."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sr360.errors import InputError, MethodError, unknown_name
from sr360.plugins.folders import validated
from sr360.plugins.method import Method, Preset
from sr360.plugins.protocol import Protocol, builtin_protocols
from sr360.recipe import RECIPE_PREFIX, Recipe
from sr360.study.weights.file import Weights

if TYPE_CHECKING:
    from torch import nn

# Recipe keys that act only beside another: what they need, and when that is lacking.
IDLE_KEYS: dict[str, tuple[str, Callable[[Recipe], object]]] = {
    "strip_width": ("patch=0", lambda recipe: recipe.patch),
    "late_loss_at": ("late_loss", lambda recipe: not recipe.late_loss),
}


def in_brackets(values: Mapping[str, Any]) -> str:
    return f" [{', '.join(f'{key}={json.dumps(value)}' for key, value in values.items())}]" if values else ""


def _like(default: object, value: Any, key: str) -> Any:
    """Keeps weighted_loss=no from passing as a true value."""
    if type(default) is float and type(value) is int:
        return float(value)
    if type(value) is not type(default):
        example = str(default).lower() if isinstance(default, bool) else repr(default)
        raise InputError(f"The setting {key} takes a value like {example}, not {value!r}.")
    return value


@dataclass(frozen=True)
class Candidate:
    """Those with one name and scale are the seeds of one row."""

    method: Method
    preset: str
    scale: int
    name: str  # in the result files
    label: str
    settings: dict[str, Any]
    given: dict[str, Any]  # the settings that were asked for
    changed: dict[str, Any]  # those of them that differ from the preset's
    recipe: Recipe
    recipe_keys: tuple[str, ...]  # that were asked for
    unavailable: str | None  # why it cannot run at this preset and scale

    row: str = ""  # the name of the study's row, which may be a sweep
    shares_label: bool = False  # with another row at its scale
    sweep: Mapping[str, Any] = field(default_factory=dict)
    group: str | None = None
    splits: tuple[str, ...] = ("test",)
    costs_at: tuple[int, int] | None = None
    protocol: Protocol = field(default_factory=lambda: builtin_protocols()["paper"])
    precision: str = "float32"
    strips: int | None = None

    seed: int | None = None
    seed_is_asked: bool = False  # and not just the number of one of several files
    source: str | None = None  # what was named as its weights
    train: tuple[str, ...] = ()  # the datasets to train it on, if that is not done yet
    trained_on: tuple[str, ...] = ()  # those on which its weights must have been trained already
    init: str | None = None  # what was named as the weights that its training starts from
    parent: "Candidate | None" = None  # or the earlier stage of its study that has them
    module: "nn.Module | None" = None  # in place of the method's folder
    allow_untrained: bool = False

    initial: Weights | None = None
    weights: Weights | None = None
    failure: MethodError | None = None  # of its training

    @classmethod
    def of(cls, method: Method, preset_name: str, scale: int, overrides: Mapping[str, Any], **more: Any) -> "Candidate":
        """Takes those `overrides` that the preset knows."""
        preset = method.preset(preset_name)
        settings = method.settings | preset.settings
        given = {key: _like(settings[key], value, key) for key, value in overrides.items() if key in settings}
        changed = {key: value for key, value in given.items() if value != settings[key]}
        asked = {key.removeprefix(RECIPE_PREFIX): v for key, v in overrides.items() if key.startswith(RECIPE_PREFIX)}
        recipe = asdict(preset.training) | ({"epochs": None} if "steps" in asked else {}) | asked
        if method.whole_panoramas and recipe["strip_width"]:
            raise InputError(f"{method.name} takes only whole panoramas, so {RECIPE_PREFIX}strip_width must be 0.")
        if method.knows_latitude and recipe["patch"]:
            raise InputError(f"{method.name} needs each row's latitude, which patches lack. Leave out training.patch.")
        unavailable = None
        if method.presets and preset_name not in method.presets:
            unavailable = f"It has no preset '{preset_name}', only {', '.join(method.presets)}."
        elif (scales := preset.scales or method.scales) and scale not in scales:
            unavailable = f"It enlarges only by {', '.join(map(str, scales))}."
        fields: dict[str, Any] = {
            "name": method.name,
            "label": (preset.label or method.label or method.name) + in_brackets(changed),
            "settings": settings | changed,
            "given": given,
            "changed": changed,
            "recipe": validated(Preset, {"training": recipe}, "The recipe").training,
            "recipe_keys": tuple(asked),
            "unavailable": unavailable,
        }
        return cls(method, preset_name, scale, **fields | more)

    @property
    def title(self) -> str:
        return self.label + f" ({self.name})" * self.shares_label + f" ×{self.scale}"

    @property
    def title_with_seed(self) -> str:
        return self.title + (f", seed {self.seed}" if self.seed else "")

    @property
    def key(self) -> tuple[str | None, str, int, int | None]:
        """What tells it from the others of its study."""
        return self.group, self.name, self.scale, self.seed

    @property
    def stage(self) -> int:
        """How many come before it."""
        return self.parent.stage + 1 if self.parent else 0

    @property
    def initial_tensors(self) -> Weights | None:
        """What a job gets of its initial weights: its seed is its own, and their evidence may be of another scale."""
        return self.initial and replace(self.initial, record={"seed": self.seed or 0}, evidence=None)

    @property
    def learns(self) -> bool:
        return self.method.learns and not self.unavailable

    @property
    def preset_recipe(self) -> Recipe:
        return self.method.preset(self.preset).training

    @property
    def shipped_weights(self) -> Path:
        return self.method.folder / "weights" / f"{self.preset}-x{self.scale}.safetensors"

    def describe(self, weights: Weights | None = None, seeds: Sequence[int] = ()) -> str:
        """Its own weights, or others that it might have had."""
        if weights := weights or self.weights:
            return weights.describe(self.preset_recipe, self.protocol, seeds)
        return ""


def refuse_idle(candidates: Sequence[Candidate], overrides: Mapping[str, Any]) -> None:
    """A setting that none of them knows, or that would change nothing, is a mistake."""
    known = {key: None for candidate in candidates for key in candidate.settings}
    for key in overrides:
        if key not in known and not key.startswith(RECIPE_PREFIX):
            raise unknown_name("setting", key, [*known, *(RECIPE_PREFIX + name for name in asdict(Recipe()))])
    recipe = {key.removeprefix(RECIPE_PREFIX) for key in overrides if key.startswith(RECIPE_PREFIX)}
    learning = [candidate for candidate in candidates if candidate.method.learns]
    if recipe and not learning:
        raise InputError(f"{RECIPE_PREFIX}{min(recipe)} would do nothing: none of these methods has anything to train.")
    if {"steps", "epochs"} <= recipe:
        raise InputError("A budget is in steps or in epochs. Give one of them.")
    if recipe & {"drops_at", "drop_factor"} and all(each.recipe.schedule != "steps" for each in learning):
        raise InputError("training.drops_at and training.drop_factor need training.schedule=steps.")
    for key, (needs, idle) in IDLE_KEYS.items():
        if key in recipe and all(idle(each.recipe) for each in learning):
            raise InputError(f"{RECIPE_PREFIX}{key} would do nothing without {RECIPE_PREFIX}{needs}.")
    for each in candidates:
        for key in filter(each.method.ignores, each.changed):
            raise InputError(
                f"The setting {key} would do nothing for {each.method.name}: its command has no {{{key}}}."
            )
