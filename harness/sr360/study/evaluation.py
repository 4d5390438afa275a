"""Gets one variant's outputs and costs, from the store where it can and from jobs where it must."""

import math
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sr360.console import progress_bar
from sr360.errors import InputError, MethodError
from sr360.files import digest, read_json, write_json
from sr360.images import Picture, read_image
from sr360.io.png import write_png
from sr360.parallel import in_background
from sr360.plugins.method import Variant
from sr360.study.context import Experiment
from sr360.study.ledger import Recorder
from sr360.study.weights.file import Weights
from sr360.tasks import OUTPUT_SUFFIX, Event

TIMED_IMAGES = 3
SMALLEST_SHARD = 4
# Is given each new output, with its image's name and its place in the store, while the next is being made.
Consumer = Callable[[str, Path, Picture], object]


@dataclass(frozen=True)
class Evaluation:
    outputs: dict[str, Path]  # by image, in the store
    cost: dict[str, Any]
    computed: bool


def _spread(names: list[str]) -> list[str]:
    """The first, the middle and the last."""
    return list(dict.fromkeys(names[(len(names) - 1) * part // (TIMED_IMAGES - 1)] for part in range(TIMED_IMAGES)))


def take_output(outputs: Path, name: str, out_of_reach: Path) -> Picture:
    """Moves a worker's output to where the worker cannot change it, and checks and reads it there.

    A link that a container made would be followed on the host, where it could lead to the reference.
    """
    try:
        path = (outputs / f"{name}{OUTPUT_SUFFIX}").replace(out_of_reach / f".{digest(name)}{OUTPUT_SUFFIX}")
    except FileNotFoundError:
        raise MethodError(f"It wrote no output for '{name}'.") from None
    if path.is_symlink() or not path.is_file():
        raise MethodError(f"The output for '{name}' is not a plain file.")
    try:
        picture = read_image(path)
    except InputError as error:
        raise MethodError(f"The output for '{name}' is damaged: {error}") from error
    path.unlink()
    return picture


def scored_work(variant: Variant, weights: Weights | None) -> dict[str, Any]:
    """What a job needs whose outputs count."""
    learnt = weights and weights.is_ours and weights.standing != "other network"
    return {"strictness": "lenient" if learnt else "strict", "allow_untrained": not variant.method.trainable}


def _shards(names: list[str], slots: int) -> list[list[str]]:
    count = max(min(slots, math.ceil(len(names) / SMALLEST_SHARD)), 1)
    return [names[start::count] for start in range(count)]


def evaluate(
    experiment: Experiment,
    variant: Variant,
    weights: Weights | None,
    inputs: dict[str, Path],
    timeable: list[str],
    consume: Consumer | None = None,
    *,
    allow_untrained: bool = False,
) -> Evaluation:
    """`inputs` are by image name, and their stems are keys for their content. Costs are measured on `timeable` ones.

    Without `consume`, only the costs are measured.
    """
    work = {"allow_untrained": True} if allow_untrained else scored_work(variant, weights)
    work["count_every_input"] = variant.method.cost_depends_on_content
    store, ledger, timed = experiment.store, experiment.ledger(variant, weights, **work), _spread(timeable)
    outputs = {name: ledger.find("outputs", small.name) for name, small in inputs.items() if consume}
    cost_name = f"{digest([inputs[name].stem for name in timed], experiment.runtime.hardware())}.json"
    cost = ledger.find("costs", cost_name, again=experiment.retime)
    missing, profile = [name for name, path in outputs.items() if not path], [] if cost else timed
    finished: list[str] = []

    def run(share: tuple[Sequence[str], Sequence[str]]) -> None:
        """The worker times first. Only then come the outputs, whose encoding and scoring overlap with the network."""
        (upscale, timing), recorder = share, Recorder(ledger)
        with store.scratch() as given, store.scratch() as made, in_background() as submit:

            def keep(name: str, place: Path) -> None:
                picture = take_output(made, name, given)
                write_png(place, picture)
                assert consume is not None
                consume(name, place, picture)
                outputs[name] = place
                finished.append(name)
                advance(len(finished))

            def listen(event: Event) -> None:
                nonlocal cost
                recorder.listen(event)
                if event["kind"] == "profile":
                    cost = recorder.place("costs", cost_name)
                    write_json(cost, event["cost"])
                elif event["kind"] == "image" and event["name"] in upscale:
                    submit(keep, event["name"], recorder.place("outputs", inputs[event["name"]].name))

            for name in {*upscale, *timing}:
                shutil.copyfile(inputs[name], given / f"{name}.png")
            experiment.run_job(
                variant, listen, weights, inputs=given, outputs=made, upscale=upscale, profile=timing, **work
            )

    if missing or profile:
        first, *others = _shards(missing, experiment.runtime.slots)
        with progress_bar(variant.title, len(missing) or None) as advance:
            advance(0, note="timing" if profile else "")
            experiment.side_by_side(run, [(first, profile), *((shard, []) for shard in others)])
    ledger.refuse_mixture()
    whole = {name: path for name, path in outputs.items() if path}
    if not cost or len(whole) < len(outputs):
        raise MethodError("The worker ended without all its results.")
    return Evaluation(whole, read_json(cost), computed=bool(missing or profile))
