"""Writes a training's weights as they will be used: small where that is free, and with evidence of their network."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor

from sr360.errors import MethodError
from sr360.worker.behaviour import take_evidence
from sr360.worker.feeding import Fed
from sr360.worker.job import BEST_WEIGHTS, FINAL_WEIGHTS, Job, Training, emit
from sr360.worker.loading import build_model, load_strictly, renamed
from sr360.worker.team import Team
from sr360.worker.validation import validate
from sr360.worker.weights import FORMAT, read_record, write_weights

# In dB of WS-PSNR. It leaves room, within the promised 0.005, for another device's rounding.
LARGEST_DRIFT = 0.002
LARGEST_ROUNDING = 1e-3
STAND_INS = 4  # training images, where there are none for validation


def as_arrays(state: Mapping[str, Tensor]) -> dict[str, NDArray[Any]]:
    """numpy has no bfloat16."""
    return {
        key: (value.float() if value.dtype == torch.bfloat16 else value).cpu().numpy() for key, value in state.items()
    }


def narrowed(tensor: Tensor) -> Tensor:
    """Float16 for a kernel or matrix that survives it. Biases and statistics are few, and may be tiny or huge."""
    if tensor.ndim < 2 or not tensor.is_floating_point():
        return tensor
    error = (tensor.half().double() - tensor).flatten(1).norm(dim=1)
    return tensor.half() if (error <= LARGEST_ROUNDING * tensor.double().flatten(1).norm(dim=1)).all() else tensor


def write_final_weights(job: Job, training: Training, team: Team) -> None:
    """They are tried in a network that is built afresh, as a run will build it."""
    team.total(0)  # the leader may still be writing
    best, model = job.outputs / BEST_WEIGHTS, build_model(job).eval()
    record, stored = read_record(best) | training.record, safetensors.torch.load_file(best)
    exact = renamed({name: stored[name] for name in record.pop("names", stored)}, model)
    load_strictly(model, exact)
    network, images = Fed.fitted(model, job), training.val or training.train[:STAND_INS]

    def score(state: Mapping[str, Tensor]) -> float:
        load_strictly(model, state)
        return validate(network, job, images, team)

    reported = record["val_ws_psnr"] if training.val else score(exact)
    kernels = dict(model.named_parameters(remove_duplicate=False))
    state = {key: narrowed(tensor) if key in kernels else tensor for key, tensor in exact.items()}
    narrow = math.nan
    with suppress(MethodError):  # outputs that are not finite
        narrow = score(state)
    if not math.isclose(narrow, reported, abs_tol=LARGEST_DRIFT):
        state = dict(exact)
        if not math.isclose(found := score(state), reported, abs_tol=LARGEST_DRIFT) and training.val:
            emit("unsaved", reported=reported, found=found)
            record["val_ws_psnr"] = round(found, 4)
    if team.leads:
        record |= {"format": FORMAT, "evidence": take_evidence(network, job, *record["start"]["size"])}
        write_weights(job.outputs / FINAL_WEIGHTS, as_arrays(state), record)
    team.total(0)
    if team.leads:
        best.unlink()
