"""From a plugin folder and a weights file to a network on its device."""

import importlib.util
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

import torch
from torch import Tensor, nn

from sr360.errors import MethodError, UntrainedError
from sr360.files import digest
from sr360.worker.checkpoints import read_state
from sr360.worker.job import Job

NAMED_KEYS = 8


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
            weight.data = weight.data.to(memory_format=torch.channels_last)
    return model.to(job.device)


def load_strictly(model: nn.Module, state: Mapping[str, Tensor]) -> None:
    shapes = {key: tensor.shape for key, tensor in model.state_dict().items()}
    misshapen = [key for key, tensor in state.items() if shapes.get(key, tensor.shape) != tensor.shape]
    missing, extra = model.load_state_dict({key: state[key] for key in state if key not in misshapen}, strict=False)
    kinds = {"Missing": [key for key in missing if key not in misshapen], "Extra": extra, "Of another shape": misshapen}
    problems = [
        f"{kind}: {', '.join(keys[:NAMED_KEYS])}"
        + (f" and {len(keys) - NAMED_KEYS} more." if keys[NAMED_KEYS:] else ".")
        for kind, keys in kinds.items()
        if keys
    ]
    if problems:
        raise MethodError(f"The weights do not fit the network; check --preset and --scale. {' '.join(problems)}")


def is_trainable(model: nn.Module) -> bool:
    return any(weight.requires_grad for weight in model.parameters())


def ready_model(job: Job) -> tuple[nn.Module, str | None]:
    """The job's network in evaluation mode, and the entry of the weights file that it took."""
    model, entry = build_model(job), None
    if job.weights:
        state, entry = read_state(job.weights)
        load_strictly(model, state)
    elif is_trainable(model) and not job.allow_untrained:
        raise UntrainedError("No weights.")
    return model.eval(), entry
