"""From a plugin folder and a weights file to a network on its device."""

import importlib.util
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

import safetensors.torch
import torch
from torch import Tensor, nn

from sr360.errors import MethodError, UntrainedError
from sr360.files import digest
from sr360.worker.job import Job


def import_plugin(folder: Path) -> ModuleType:
    """Imports model.py as a package, so that it can import the files beside it with `from . import`."""
    name = f"sr360_plugin_{digest(str(folder))}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(
            name, folder / "model.py", submodule_search_locations=[str(folder)]
        )
        assert spec is not None
        assert spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def build_model(job: Job) -> nn.Module:
    plugin = import_plugin(job.method)
    if not hasattr(plugin, "build"):
        raise MethodError("model.py defines no `build(scale)`.")
    model = plugin.build(job.scale, **job.settings)
    if not isinstance(model, nn.Module):
        raise MethodError(f"`build` must return a torch.nn.Module, not {type(model).__name__}.")
    for weight in model.parameters():
        if weight.ndim == 4:
            weight.data = weight.data.contiguous(memory_format=torch.channels_last)
    return model.to(job.device)


def load_strictly(model: nn.Module, state: Mapping[str, Tensor]) -> None:
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        raise MethodError(f"The weights do not fit the network. {' '.join(str(error).split())}") from error


def is_trainable(model: nn.Module) -> bool:
    return any(weight.requires_grad for weight in model.parameters())


def ready_model(job: Job) -> nn.Module:
    """The job's network, with its weights, in evaluation mode."""
    model = build_model(job)
    if job.weights:
        load_strictly(model, safetensors.torch.load_file(job.weights))
    elif is_trainable(model) and not job.allow_untrained:
        raise UntrainedError("No weights.")
    return model.eval()
