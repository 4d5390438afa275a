"""`harness upscale`: a user's own panoramas, enlarged without seams."""

from os.path import realpath
from pathlib import Path

from sr360.console import progress_bar, say
from sr360.data.panorama import shape_problem
from sr360.errors import InputError, MethodError, UntrainedError, refuse_all
from sr360.images import MAX_PIXELS, opened, read_image
from sr360.io.photo import Export, export_suffix, plan_export
from sr360.io.png import write_png
from sr360.study.context import Experiment
from sr360.study.evaluation import scored_work, take_output
from sr360.study.weights.choice import choose_weights, missing_weights_advice
from sr360.tasks import Event


def _check(path: Path, scale: int, content: bytes | None = None) -> None:
    with opened(path, content) as image:
        if problem := shape_problem(image):
            raise InputError(f"{path} is {problem}.")
        if image.width * image.height * scale**2 > MAX_PIXELS:
            size = f"{image.width * scale}×{image.height * scale}"
            raise InputError(f"{path} would become {size}, above the limit, 16384×8192.")


def _cause(path: Path, error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    return f"{path}: {error.with_log if isinstance(error, MethodError) else str(error) or type(error).__name__}"


def _targets(files: list[Path], out: Path | None, scale: int, overwrite: bool) -> tuple[dict[Path, Path], list[str]]:
    """Where each file whose header is in order goes, and what is wrong with the others."""
    targets, unusable, refusals = {}, [], []
    claimed = {realpath(path).casefold(): f"the input {path}" for path in files}
    for path in dict.fromkeys(files):
        target = (out or path.parent) / f"{path.stem}_x{scale}{export_suffix(path)}"
        try:
            _check(path, scale)
            if target.exists() and not overwrite:
                refusals.append(f"{target} exists. Pass --overwrite to replace it.")
        except (InputError, OSError) as error:
            unusable.append(_cause(path, error))
            continue
        targets[path], ours = target, f"the output of {path}"
        if (other := claimed.setdefault(realpath(target).casefold(), ours)) != ours:
            refusals.append(f"{target} would be both {other} and {ours}.")
    if refusals or not targets:
        refuse_all("Nothing was enlarged:", unusable + refusals)
    return targets, unusable


def _stage(path: Path, staged: Path, target: Path, scale: int) -> Export:
    """Reads the file once, so that its pixels and its tags belong together even if it is replaced."""
    content = path.read_bytes()
    _check(path, scale, content)
    picture = read_image(path, content)
    height, width, _ = picture.shape
    if height > width:  # a PNG may give its orientation after its pixels
        raise InputError(f"{path} is {width}×{height} once it is turned as its EXIF data says.")
    write_png(staged, picture)
    return plan_export(path, content, target, width * scale, height * scale)


def upscale_files(experiment: Experiment, files: list[Path], out: Path | None, overwrite: bool) -> bool:
    """Says whether every file was written. One that fails is named, and the others go on."""
    if len(experiment.variants) != 1:
        raise InputError("upscale takes one method and one scale.")
    ((variant, weights),) = choose_weights(experiment)
    if variant.unavailable or variant.method.command:
        raise InputError(f"{variant.title}: {variant.unavailable or 'a command cannot be run in pieces.'}")
    targets, unusable = _targets(files, out, variant.scale, overwrite)
    origin = f" Weights: {weights.describe(variant, 'bicubic')}." if weights else ""
    say(f"Enlarging with {variant.title}: {experiment.venue}.{origin}")

    named = {f"{number} {path.stem}": path for number, path in enumerate(targets, start=1)}
    waiting: dict[str, Export] = {}
    written: list[Path] = []
    with (
        experiment.store.scratch() as inputs,
        experiment.store.scratch() as outputs,
        progress_bar("Enlarging") as advance,
    ):
        for name, path in named.items():
            try:
                waiting[name] = _stage(path, inputs / f"{name}.png", targets[path], variant.scale)
            except (InputError, OSError, MemoryError) as error:
                unusable.append(_cause(path, error))
        if not waiting:
            refuse_all("Nothing was enlarged:", unusable)
        for cause in unusable:
            say(f"Not enlarged: {cause}", "red")

        def listen(event: Event) -> None:
            if event["kind"] == "strip":
                advance(event["done"], event["total"], "columns")
            elif event["kind"] == "image":
                original, export = named[event["name"]], waiting.pop(event["name"])
                try:
                    export.write(take_output(outputs, event["name"], inputs))
                except (MethodError, OSError, MemoryError) as error:
                    say(f"Not enlarged: {_cause(original, error)}", "red")
                    return
                written.append(original)
                say(f"Wrote {targets[original]}")
                if event["whole_only"]:
                    say("The network takes no strips, so it got the whole picture, without a wrap at ±180°.", "yellow")
                if export.lost:
                    say(f"Not kept from {original}: {', '.join(export.lost)}.", "yellow")

        def enlarge(names: list[str]) -> None:
            work = {"upscale": names, "seamless": True} | scored_work(variant, weights)
            try:
                experiment.run_job(variant, listen, weights, inputs=inputs, outputs=outputs, **work)
            except UntrainedError:
                raise InputError(missing_weights_advice(experiment, variant)) from None

        count = len(waiting)
        while names := list(waiting):
            try:
                enlarge(names)
                break
            except MethodError as error:
                if not waiting:
                    raise
                if len(waiting) == count > 1:
                    enlarge([])  # a method that cannot even be loaded fails here, once, and no file is blamed
                del waiting[name := next(iter(waiting))]  # the worker takes them in order
                say(f"Not enlarged: {_cause(named[name], error)}", "red")
    return len(written) == len(set(files))
