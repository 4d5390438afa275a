"""What a method.toml declares, and one size of a method with its settings applied."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, JsonValue, PositiveFloat

from sr360.errors import InputError, unknown_name
from sr360.plugins.folders import Strict, validated
from sr360.recipe import Recipe

# Names become folder names and image tags.
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]*$", max_length=64)]
RECIPE_PREFIX = "training."
USUAL_PRESETS = ("lite", "paper")


class Preset(Strict):
    label: str | None = None
    scales: list[int] | None = None
    settings: dict[str, JsonValue] = {}
    training: Recipe = Recipe()


class Release(Strict):
    """A checkpoint that the authors published."""

    preset: Name
    scale: int
    address: str  # of the file, of an archive that holds it, or of a Google Drive folder
    file: str  # a pattern for its name
    trained_on: str
    degradation: str = "bicubic"
    licence: str = "None is stated for the weights."


class Limits(Strict):
    timeout: PositiveFloat = 1200  # seconds for one image or training step
    memory_gb: PositiveFloat | None = None
    shared_memory_gb: PositiveFloat = 2


class Method(Strict):
    folder: Path
    typed_path: str | None = None  # set when the user named it by its folder
    name: Name
    label: str | None = None
    description: str = ""
    source: str = ""
    order: int = 100  # in tables
    scales: list[int] | None = None
    trainable: bool = True
    multiple: Annotated[int, Field(ge=1, le=1024)] = 1  # of an input's height and width
    cost_depends_on_content: bool = False
    feature_blocks: str | None = None  # a regular expression for the names of the modules that figure 5 shows
    command: Annotated[list[str], Field(min_length=1)] | None = None  # with a Dockerfile, in place of model.py
    limits: Limits = Limits()
    released: list[Release] = []
    settings: dict[str, JsonValue] = {}
    presets: dict[Name, Preset] = {}

    @property
    def argument(self) -> str:
        """What to pass to `--methods`."""
        return self.typed_path or self.name

    @property
    def learns(self) -> bool:
        """Whether sr360 can train it."""
        return self.trainable and not self.command

    def ignores(self, placeholder: str) -> bool:
        """Whether it is a command that has no place for this value."""
        return bool(self.command) and not any(f"{{{placeholder}}}" in word for word in self.command or ())

    @property
    def preset_names(self) -> list[str]:
        return list(self.presets or USUAL_PRESETS)

    @property
    def requirements(self) -> Path | None:
        return path if (path := self.folder / "requirements.txt").is_file() else None

    def variant(self, preset_name: str, scale: int, overrides: dict[str, Any]) -> "Variant":
        """Takes those `overrides` that the preset knows. A method that declares no presets is the same under all."""
        preset = self.presets.get(preset_name, Preset())
        settings = self.settings | preset.settings
        given = {key: _like(settings[key], value, key) for key, value in overrides.items() if key in settings}
        recipe = {key.removeprefix(RECIPE_PREFIX): v for key, v in overrides.items() if key.startswith(RECIPE_PREFIX)}
        budget = {"epochs": None} if "steps" in recipe else {}
        scales = preset.scales or self.scales
        unavailable = None
        if self.presets and preset_name not in self.presets:
            unavailable = f"It has no preset '{preset_name}', only {', '.join(self.presets)}."
        elif scales and scale not in scales:
            unavailable = f"It enlarges only by {', '.join(map(str, scales))}."
        changed = {key: value for key, value in given.items() if value != settings[key]}
        remarks = ", ".join(f"{key}={json.dumps(value)}" for key, value in changed.items())
        return Variant(
            method=self,
            preset=preset_name,
            scale=scale,
            label=(preset.label or self.label or self.name) + (f" [{remarks}]" if remarks else ""),
            settings=settings | changed,
            given=given,
            changed=changed,
            recipe=validated(Preset, {"training": asdict(preset.training) | budget | recipe}, "--set").training,
            recipe_keys=tuple(recipe),
            unavailable=unavailable,
        )


@dataclass(frozen=True)
class Variant:
    method: Method
    preset: str
    scale: int
    label: str
    settings: dict[str, Any]
    given: dict[str, Any]  # the settings that were asked for
    changed: dict[str, Any]  # those of them that differ from the preset's
    recipe: Recipe
    recipe_keys: tuple[str, ...]  # that were asked for
    unavailable: str | None  # why the method cannot run at this preset and scale

    @property
    def title(self) -> str:
        return f"{self.label} ×{self.scale}"

    @property
    def preset_recipe(self) -> Recipe:
        return self.method.presets.get(self.preset, Preset()).training

    @property
    def shipped_weights(self) -> Path:
        return self.method.folder / "weights" / f"{self.preset}-x{self.scale}.safetensors"


def _like(default: object, value: Any, key: str) -> Any:
    """Keeps `--set weighted_loss=no` from passing as a true value."""
    if type(default) is float and type(value) is int:
        return float(value)
    if type(value) is not type(default):
        example = str(default).lower() if isinstance(default, bool) else repr(default)
        raise InputError(f"--set {key} takes a value like {example}, not {value!r}.")
    return value


def _refuse_idle(found: list[Variant], overrides: dict[str, Any]) -> None:
    """Settings that would change nothing."""
    recipe = {key.removeprefix(RECIPE_PREFIX) for key in overrides if key.startswith(RECIPE_PREFIX)}
    learning = [variant for variant in found if variant.method.learns]
    if recipe and not learning:
        raise InputError(f"{RECIPE_PREFIX}{min(recipe)} would do nothing: none of these methods has anything to train.")
    if {"steps", "epochs"} <= recipe:
        raise InputError("A budget is in steps or in epochs. Give one of them.")
    if recipe & {"drops_at", "drop_factor"} and all(variant.recipe.schedule != "steps" for variant in learning):
        raise InputError("training.drops_at and training.drop_factor need --set training.schedule=steps.")
    for variant in found:
        for key in filter(variant.method.ignores, variant.changed):
            raise InputError(f"--set {key} would do nothing for {variant.method.name}: its command has no {{{key}}}.")


def variants(methods: list[Method], preset: str, scales: list[int], overrides: dict[str, Any]) -> list[Variant]:
    """Every method at every scale. A preset or setting that none of them knows is a mistake."""
    presets = dict.fromkeys([*USUAL_PRESETS, *(name for method in methods for name in method.presets)])
    if preset not in presets:
        raise unknown_name("preset", preset, presets)
    found = [method.variant(preset, scale, overrides) for scale in scales for method in methods]
    known = {key: None for variant in found for key in variant.settings}
    for key in overrides:
        if key not in known and not key.startswith(RECIPE_PREFIX):
            raise unknown_name("setting", key, [*known, *(RECIPE_PREFIX + name for name in asdict(Recipe()))])
    _refuse_idle(found, overrides)
    return found
