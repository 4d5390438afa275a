"""Reads weights as authors release them, without ever running pickled code."""

import pickle
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from sr360.errors import MethodError

# In order of preference. OSRT's authors test with `params`, though their files hold both.
WRAPPERS = ("params", "params_ema", "state_dict", "model")


def read_state(path: Path) -> tuple[dict[str, Tensor], str | None]:
    """The tensors by name, and the entry of the file that held them, if it has a wrapper."""
    try:
        if path.suffix == ".safetensors":
            content = safetensors.torch.load_file(path)
        else:
            content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise MethodError(
            f"{path.name} is not a file of plain tensors, and sr360 runs no pickled code. Save its state_dict() alone."
        ) from error
    except (RuntimeError, EOFError, OSError) as error:
        raise MethodError(f"{path.name} is damaged, or not a checkpoint: {error}") from error
    entry = next(
        (key for key in WRAPPERS if isinstance(content, Mapping) and isinstance(content.get(key), Mapping)), None
    )
    state = content[entry] if entry else content
    if not isinstance(state, Mapping) or not all(isinstance(value, Tensor) for value in state.values()):
        raise MethodError(f"{path.name} holds no state dict, neither bare nor under {', '.join(WRAPPERS)}.")
    # DataParallel puts `module.` before every name.
    prefix = "module." if all(key.startswith("module.") for key in state) else ""
    return {key.removeprefix(prefix): value for key, value in state.items()}, entry
