"""What goes into the base images and into each method's image."""

import os
import re
from pathlib import Path

from sr360.errors import InputError, MethodError
from sr360.plugins.code import method_files, worker_files
from sr360.plugins.folders import PACKAGE, builtin_folder
from sr360.plugins.method import Method
from sr360.runtimes.docker.builder import Blueprint

METHOD_IN_IMAGE = "app/method"
CPU_TORCH_INDEX = "https://download.pytorch.org/whl/cpu"


def _wheelhouse() -> list[Path] | None:
    if not (folder := os.environ.get("SR360_WHEELHOUSE")):
        return None
    if wheels := sorted(Path(folder).expanduser().glob("*.whl")):
        return wheels
    raise InputError(f"SR360_WHEELHOUSE is {folder}, which holds no wheels.")


def _arguments(online_flags: str = "") -> dict[str, str]:
    flags = online_flags if _wheelhouse() is None else "--no-index --find-links /wheelhouse"
    return {"PIP_FLAGS": flags} | ({"BASE_IMAGE": parent} if (parent := os.environ.get("SR360_BASE_IMAGE")) else {})


def base_blueprint(device: str) -> Blueprint:
    folder, wheels = builtin_folder("containers"), _wheelhouse()
    lists = {"requirements.txt": folder / f"{device}.txt", "common.txt": folder / "common.txt"}
    pins = (pin for path in lists.values() for pin in re.findall(r"(\w+)={2,3}(\S+)", path.read_text(encoding="utf-8")))
    prefixes = tuple(f"{name}-{version}-" for name, version in pins)
    # A wheel that is added for one method does not rebuild the base of all.
    pinned = [wheel for wheel in wheels or [] if wheel.name.lower().startswith(prefixes)]
    arguments = _arguments(f"--extra-index-url {CPU_TORCH_INDEX}" if device == "cpu" else "")
    return Blueprint(f"base-{device}", {"Dockerfile": folder / "base.Dockerfile", **lists}, arguments, wheels, pinned)


def _own_files(method: Method, prefix: str = "") -> dict[str, Path | None]:
    return {prefix + path.relative_to(method.folder).as_posix(): path for path in method_files(method)}


def _offered_wheels(needed: bool) -> list[Path] | None:
    wheels = _wheelhouse()
    return wheels if needed or wheels is None else []


def torch_blueprint(method: Method, base_tag: str) -> Blueprint:
    files = _own_files(method, f"{METHOD_IN_IMAGE}/")
    files |= {f"app/sr360/{path.relative_to(PACKAGE).as_posix()}": path for path in worker_files()}
    files |= {"Dockerfile": builtin_folder("containers") / "method.Dockerfile", "requirements.txt": method.requirements}
    wheels = _offered_wheels(method.requirements is not None)
    return Blueprint(method.name, files, _arguments() | {"BASE_IMAGE": base_tag}, wheels, wheels or [])


def command_blueprint(method: Method) -> Blueprint:
    """The method's own Dockerfile. It gets the wheels only if it mentions them."""
    dockerfile = method.folder / "Dockerfile"
    if not dockerfile.is_file():
        raise MethodError("Its method.toml has a command, so it needs a Dockerfile beside it.")
    wheels = _offered_wheels(b"wheelhouse" in dockerfile.read_bytes())
    return Blueprint(method.name, _own_files(method), _arguments(), wheels, wheels or [])
