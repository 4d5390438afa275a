"""Builds an image unless one made from the same ingredients exists."""

import re
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import docker
from docker.errors import ImageNotFound
from docker.models.images import Image
from filelock import FileLock

from sr360.console import progress_bar, say
from sr360.errors import MethodError
from sr360.files import digest, file_state, remembered_sha256
from sr360.runtimes.docker.engine import ENGINE_ERRORS, explain
from sr360.store import Store

COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


@dataclass(frozen=True)
class Blueprint:
    name: str
    files: dict[str, Path | None]  # the build context, Dockerfile included; None is an empty file
    arguments: dict[str, str]
    wheels: list[Path] | None  # None lets the build use the network
    decisive_wheels: list[Path]  # those of them that can end up in the image

    def states(self) -> list[object]:
        return [file_state(path) for path in (*self.files.values(), *self.decisive_wheels) if path]

    def parents(self) -> list[str]:
        """The images that FROM lines name, with build arguments filled in."""
        dockerfile = self.files["Dockerfile"]
        assert dockerfile is not None
        text = dockerfile.read_text(encoding="utf-8-sig")
        defaults = re.findall(r"""(?im)^\s*ARG\s+(\w+)=["']?([^\s"']*)""", text)
        values = dict(reversed(defaults)) | self.arguments
        lines = re.findall(r"(?im)^\s*FROM\s+(?:--\S+\s+)*(\S+)(?:[ \t]+AS\s+(\S+))?", text)
        variable = re.compile(r"\$\{?(\w+)(?::-([^}]*))?\}?")
        named = (variable.sub(lambda match: values.get(match[1]) or match[2] or "", image) for image, _ in lines)
        return sorted(set(named) - {stage for _, stage in lines} - {"scratch"})


def _write_context(blueprint: Blueprint, file: IO[bytes]) -> None:
    """Owners and modes are fixed, so that any user can read the image's files."""
    wheels = {f"wheelhouse/{wheel.name}": wheel for wheel in blueprint.wheels or []}
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, path in ({"wheelhouse/.keep": None} | wheels | blueprint.files).items():
            member = tarfile.TarInfo(name)
            if path is None:
                archive.addfile(member)
                continue
            member.size, member.mode = path.stat().st_size, 0o755 if path.stat().st_mode & 0o100 else 0o644
            with path.open("rb") as content:
                archive.addfile(member, content)
    file.seek(0)


class Builder:
    def __init__(self, client: docker.DockerClient, store: Store) -> None:
        self.client, self.store = client, store

    def _find(self, reference: str) -> Image | None:
        try:
            return self.client.images.get(reference)
        except ImageNotFound:
            return None

    def parent(self, reference: str) -> Image:
        if image := self._find(reference):
            return image
        say(f"Pulling {reference}.")
        try:
            return self.client.images.pull(reference)
        except ENGINE_ERRORS as error:
            raise MethodError(
                f"The image {reference} could not be pulled: {explain(error)}. Without internet, set SR360_BASE_IMAGE "
                "to a local image with Python 3.11 or later, or pass --runtime local."
            ) from error

    def image(self, blueprint: Blueprint) -> tuple[str, str]:
        """Its tag and its id."""
        states = blueprint.states()
        key = digest(
            [self.parent(reference).id for reference in blueprint.parents()],
            {name: path and remembered_sha256(path) for name, path in blueprint.files.items()},
            {wheel.name: remembered_sha256(wheel) for wheel in blueprint.decisive_wheels},
            blueprint.arguments,
        )
        # Docker's names allow no run of separators, and none at the end.
        tag = f"sr360/{re.sub(r'[_-]+', '-', blueprint.name).rstrip('-')}:{key[:16]}"
        log = self.store.path("logs", f"build-{blueprint.name}-{key[:8]}.log")
        log.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(log.with_suffix(".lock")):
            if not self._find(tag):
                say(f"Building the image {tag}. Later runs reuse it.")
                self._build(blueprint, states, tag, log)
        return tag, str(self.client.images.get(tag).id)

    def _build(self, blueprint: Blueprint, states: object, tag: str, log: Path) -> None:
        with (
            tempfile.TemporaryFile(dir=log.parent) as context,
            log.open("w", encoding="utf-8", buffering=1) as file,
            progress_bar(f"Building {blueprint.name}") as advance,
        ):
            _write_context(blueprint, context)
            if blueprint.states() != states:  # the tag would be a hash of other files
                raise MethodError("Its files changed while its image was being built. Repeat the command.")
            network = "none" if blueprint.wheels is not None else None
            cause = ""
            try:
                for message in self.client.api.build(
                    fileobj=context,
                    custom_context=True,
                    tag=tag,
                    buildargs=blueprint.arguments,
                    network_mode=network,
                    rm=True,
                    forcerm=True,
                    decode=True,
                    timeout=self.client.api.timeout,
                ):
                    text = COLOUR_CODE.sub("", message.get("stream") or message.get("error") or "")
                    file.write(text)
                    if step := re.match(r"Step (\d+)/(\d+) : (.{0,40})", text):
                        advance(int(step[1]) - 1, int(step[2]), step[3])
                    if "error" in message:
                        raise MethodError(f"Its image could not be built. {cause or text}".strip(), log)
                    cause = next(reversed(re.findall(r"(?m)^ERROR: (.+)", text)), cause)  # pip's own words
            except ENGINE_ERRORS as error:
                file.write(f"{error}\n")
                raise MethodError(f"Its image could not be built. {explain(error)}", log) from error
        log.unlink()
