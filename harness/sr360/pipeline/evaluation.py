"""Gets one variant's outputs and costs, from the store where it can and from a job where it must."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sr360.console import progress_bar
from sr360.errors import MethodError
from sr360.files import digest, read_json, write_json
from sr360.pipeline.experiment import Experiment
from sr360.pipeline.weights import Weights
from sr360.plugins.method import Variant
from sr360.worker.job import Event

TIMED_IMAGES = 3


@dataclass(frozen=True)
class Evaluation:
    outputs: dict[str, Path]  # by image, in the store
    cost: dict[str, Any]
    computed: bool


def _spread(names: list[str]) -> list[str]:
    """The first, the middle and the last."""
    return list(dict.fromkeys(names[(len(names) - 1) * part // (TIMED_IMAGES - 1)] for part in range(TIMED_IMAGES)))


def written_file(outputs: Path, name: str, out_of_reach: Path) -> Path:
    """Moves a worker's output to where the worker cannot change it, and checks it there.

    A link that a container made would be followed on the host, where it could lead to the reference.
    """
    try:
        path = (outputs / f"{name}.png").replace(out_of_reach / f".{digest(name)}.png")
    except FileNotFoundError:
        raise MethodError(f"It wrote no output for '{name}'.") from None
    if path.is_symlink() or not path.is_file():
        raise MethodError(f"The output for '{name}' is not a plain file.")
    return path


def evaluate(
    experiment: Experiment,
    variant: Variant,
    weights: Weights | None,
    inputs: dict[str, Path],
    timeable: list[str],
    *,
    cost_only: bool = False,
) -> Evaluation:
    """`inputs` are by image name, and their stems are keys for their content. Costs are measured on `timeable` ones."""
    store, weights_key = experiment.store, weights and weights.sha256
    network = experiment.network_key(variant, "sr360.worker.inference")
    outputs = {
        name: store.path("outputs", f"{digest(network, weights_key, path.stem)}.png")
        for name, path in ({} if cost_only else inputs).items()
    }
    timed = _spread(timeable)
    profiled = experiment.network_key(variant, "sr360.worker.profiling")
    cost_key = digest(profiled, weights_key, [inputs[name].stem for name in timed], experiment.runtime.hardware())
    cost = store.path("costs", f"{cost_key}.json")

    missing = [name for name, path in outputs.items() if not path.exists()]
    profile = [] if cost.exists() and not experiment.retime else timed
    if missing or profile:
        with store.scratch() as scratch, progress_bar(variant.title, len(missing) + bool(profile)) as advance:
            given, made, done = scratch / "inputs", scratch / "outputs", 0
            for folder in (given, made, store.root / "outputs"):
                folder.mkdir(exist_ok=True)
            for name in {*missing, *profile}:
                shutil.copyfile(inputs[name], given / f"{name}.png")

            def keep(event: Event) -> None:
                nonlocal done
                if event["kind"] == "profile":
                    write_json(cost, event["cost"])
                elif event["kind"] == "image":
                    written_file(made, event["name"], scratch).replace(outputs[event["name"]])
                else:
                    return
                advance(done := done + 1)

            advance(0, note="timing" if profile else "")
            experiment.run_job(
                variant,
                keep,
                weights=weights and weights.path,
                inputs=given,
                outputs=made,
                upscale=missing,
                profile=profile,
                count_every_input=variant.method.cost_depends_on_content,
                allow_untrained=cost_only or not variant.method.trainable,
            )
    return Evaluation(outputs, read_json(cost), computed=bool(missing or profile))
