"""The Docker runtime."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import docker

from sr360.errors import MethodError
from sr360.plugins.method import Limits, Method
from sr360.runtimes.base import copy_to_log, deadline, ending, relay
from sr360.runtimes.docker import command
from sr360.runtimes.docker.blueprints import METHOD_IN_IMAGE, base_blueprint, command_blueprint, torch_blueprint
from sr360.runtimes.docker.builder import Builder
from sr360.runtimes.docker.engine import ENGINE_ERRORS, explain
from sr360.runtimes.docker.sandbox import OUTPUTS, Sandbox
from sr360.runtimes.hardware import cpu_hardware, nvidia_gpus
from sr360.store import Store
from sr360.tasks import Costs, Event, Job, Loaded, Output, Upscale

INPUTS = "/job/inputs"
DESCRIPTION = "/job/job.json"


def _seen_from_inside(job: Job) -> tuple[Job, dict[str, Path]]:
    """The job with the container's paths, and the mounts that it reads."""
    weights = Path("/job/weights", job.weights.name) if job.weights else None
    inside = replace(
        job, method=Path("/", METHOD_IN_IMAGE), inputs=Path(INPUTS), outputs=Path(OUTPUTS), weights=weights
    )
    return inside, {INPUTS: job.inputs} | ({weights.as_posix(): job.weights} if weights and job.weights else {})


class DockerRuntime:
    name = "docker"
    slots = 1

    def __init__(self, client: docker.DockerClient, device: str, limits: dict[str, Any], store: Store) -> None:
        self.gpus = [] if device == "cpu" else nvidia_gpus()
        self.device = device if device != "auto" else "cuda" if self.gpus else "cpu"
        self.limits, self.store = limits, store
        self.builder, self.sandbox = Builder(client, store), Sandbox(client, self.device)
        # Failures are kept too, so that a base that cannot be built is tried once.
        self._images: dict[Path | None, tuple[str, str] | MethodError] = {}

    def hardware(self) -> dict[str, str]:
        return cpu_hardware() | ({"gpu": self.gpus[0]} if self.gpus else {})

    def software(self, method: Method) -> dict[str, str]:
        return dict(zip(("image", "image_id"), self._image(method), strict=True))

    def _image(self, method: Method | None) -> tuple[str, str]:
        """The tag and id of a method's image, or of the base."""
        key = method.folder if method else None
        if key not in self._images:
            try:
                self._images[key] = self._make_image(method)
            except MethodError as error:
                self._images[key] = error
            except ENGINE_ERRORS as error:
                self._images[key] = MethodError(f"Docker could not prepare its image: {explain(error)}")
        if isinstance(image := self._images[key], MethodError):
            raise image
        return image

    def _make_image(self, method: Method | None) -> tuple[str, str]:
        if method:
            blueprint = command_blueprint(method) if method.command else torch_blueprint(method, self._image(None)[0])
            return self.builder.image(blueprint)
        base = base_blueprint(self.device)
        if self.device == "cuda":
            # Finds a missing NVIDIA runtime before gigabytes of CUDA are fetched.
            parent, log = self.builder.parent(base.parents()[0]), self.store.path("logs", "gpu-check.log")
            with self.sandbox.run(str(parent.id), ["true"], Limits(), {}, None, log) as running:
                running.wait()
        return self.builder.image(base)

    def run(self, method: Method, job: Job, log: Path) -> Iterator[Event]:
        limits = method.limits.model_copy(update=self.limits)
        with self.store.scratch() as scratch:
            for event in (self._run_command if method.command else self._run_worker)(method, job, limits, scratch, log):
                if not isinstance(event, Loaded):  # all that it can load is in its image
                    yield event

    def _run_worker(self, method: Method, job: Job, limits: Limits, scratch: Path, log: Path) -> Iterator[Event]:
        inside, mounts = _seen_from_inside(job)
        mounts[DESCRIPTION] = scratch / "job.json"
        mounts[DESCRIPTION].write_text(inside.to_json(), encoding="utf-8")
        worker = ["python3", "-m", "sr360.serve", DESCRIPTION]
        with (
            self.sandbox.run(self._image(method)[1], worker, limits, mounts, job.outputs, log) as running,
            deadline(limits.timeout, running.kill) as renew,
        ):
            finished = yield from relay(running.lines, log, renew)
            status, _ = running.wait()
            if not finished:
                raise MethodError(ending(128 - status if status > 128 else status))

    def _run_command(self, method: Method, job: Job, limits: Limits, scratch: Path, log: Path) -> Iterator[Event]:
        task = job.task
        assert method.command is not None
        assert isinstance(task, Upscale)
        if job.precision != "float32":
            raise MethodError("A command chooses its own precision, so it cannot run with --precision.")
        inside, mounts = _seen_from_inside(job)
        names, words = dict.fromkeys([*task.images, *task.timed]), command.filled(method.command, inside)
        with (
            self.sandbox.run(self._image(method)[1], words, limits, mounts, scratch, log) as running,
            deadline(limits.timeout * len(names), running.kill),
        ):
            last_line = copy_to_log(running.lines, log)
            status, seconds = running.wait()
            if status:
                raise MethodError(f"Its command ended with status {status}. {last_line}".strip())
        command.collect(job, scratch, names, task.strictness)
        if task.timed:
            yield Costs(seconds / len(names), "wall")
        yield from map(Output, task.images)
