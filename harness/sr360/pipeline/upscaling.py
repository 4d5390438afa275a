"""`harness upscale`: a user's own panoramas, enlarged without seams."""

from pathlib import Path

from sr360.console import progress_bar, say
from sr360.data.export import export, export_suffix
from sr360.data.panorama import check_header
from sr360.errors import InputError, UntrainedError, refuse_all
from sr360.images import MAX_PIXELS, opened, read_image
from sr360.pipeline.evaluation import take_output
from sr360.pipeline.experiment import Experiment
from sr360.pipeline.weight_choice import choose_weights, missing_weights_advice
from sr360.png import write_png
from sr360.worker.job import Event


def _problem(path: Path, target: Path, scale: int, overwrite: bool) -> str | None:
    try:
        check_header(path)
        with opened(path) as image:
            if image.width * image.height * scale**2 > MAX_PIXELS:
                return f"{path} would become {image.width * scale}×{image.height * scale}, above the limit, 16384×8192."
    except InputError as error:
        return str(error)
    return f"{target} exists. Pass --overwrite to replace it." if target.exists() and not overwrite else None


def _targets(files: list[Path], out: Path | None, scale: int, overwrite: bool) -> dict[Path, Path]:
    targets = {path: (out or path.parent) / f"{path.stem}_x{scale}{export_suffix(path)}" for path in files}
    problems = [text for path, target in targets.items() if (text := _problem(path, target, scale, overwrite))]
    claimed = {str(path.resolve()).casefold(): f"the input {path}" for path in targets}
    for path, target in targets.items():
        ours = f"the output of {path}"
        if (other := claimed.setdefault(str(target.resolve()).casefold(), ours)) != ours:
            problems.append(f"{target} would be both {other} and {ours}.")
    refuse_all("Nothing was enlarged:", problems)
    return targets


def upscale_files(experiment: Experiment, files: list[Path], out: Path | None, overwrite: bool) -> None:
    if len(experiment.variants) != 1:
        raise InputError("upscale takes one method and one scale.")
    ((variant, weights),) = choose_weights(experiment)
    if variant.unavailable or variant.method.command:
        raise InputError(f"{variant.title}: {variant.unavailable or 'a command cannot be run in pieces.'}")
    targets = _targets(files, out, variant.scale, overwrite)
    origin = f" Weights: {weights.describe('bicubic')}." if weights else ""
    say(f"Enlarging with {variant.title}: {experiment.venue}.{origin}")

    named = {f"{number} {path.stem}": path for number, path in enumerate(targets, start=1)}
    with (
        experiment.store.scratch() as inputs,
        experiment.store.scratch() as outputs,
        progress_bar("Enlarging") as advance,
    ):
        for name, path in named.items():
            write_png(inputs / f"{name}.png", read_image(path))

        def listen(event: Event) -> None:
            if event["kind"] == "strip":
                advance(event["done"], event["total"], "columns")
            elif event["kind"] == "image":
                original = named[event["name"]]
                export(take_output(outputs, event["name"], inputs), original, targets[original])
                say(f"Wrote {targets[original]}")

        work = {"upscale": list(named), "seamless": True, "allow_untrained": not variant.method.trainable}
        try:
            experiment.run_job(
                variant, listen, weights=weights and weights.path, inputs=inputs, outputs=outputs, **work
            )
        except UntrainedError:
            raise InputError(missing_weights_advice(experiment, variant)) from None
