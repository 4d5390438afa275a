"""Scores a training on the validation images, and writes its weights so that they score the same."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor

from sr360.errors import MethodError
from sr360.nn.latitude import row_weights
from sr360.nn.pixels import to_levels
from sr360.tasks import BEST_WEIGHTS, FINAL_WEIGHTS, Drifted, Job, Progress, Train, emit
from sr360.training.distributed import Ranks
from sr360.training.samplers import read_pair
from sr360.worker.behaviour import take_evidence
from sr360.worker.feeding import Fed
from sr360.worker.inference import enlarge, seeded_input, without_tf32
from sr360.worker.loading import build_model, load_strictly, renamed
from sr360.worker.weights import FORMAT, read_record, write_weights


@without_tf32()
def validate(network: Fed, job: Job, names: list[str], ranks: Ranks) -> float:
    """Each process takes a share of the images. Leaves the network in evaluation mode."""
    ranks.share_buffers(network.eval())
    decibels = []
    for name in names[ranks.rank :: ranks.size]:
        emit(Progress())
        small, reference = (columns.swapaxes(0, 1) for columns in read_pair(job.inputs, name))
        output = enlarge(network, seeded_input(small, network, job.device), job.scale, name)
        error = to_levels(output)[0].permute(1, 2, 0).float() - torch.tensor(reference, device=job.device)
        weights = row_weights(len(error), error.device)[:, 0]
        decibels.append(float(10 * torch.log10(255**2 * weights.sum() / (error.square().mean((1, 2)) @ weights))))
    return ranks.total(sum(decibels)) / len(names)


# In dB of WS-PSNR. It leaves room, within the promised 0.005, for another device's rounding.
LARGEST_DRIFT = 0.002
LARGEST_ROUNDING = 1e-3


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


def write_final_weights(job: Job, task: Train, ranks: Ranks) -> None:
    """They are tried in a network that is built afresh, as a run will build it."""
    ranks.total(0)  # the leader may still be writing
    best, model = job.outputs / BEST_WEIGHTS, build_model(job).eval()
    record, stored = read_record(best) | task.record, safetensors.torch.load_file(best)
    exact = renamed({name: stored[name] for name in record.pop("names", stored)}, model)
    load_strictly(model, exact)
    network, state, reported = Fed.fitted(model, job), exact, record["val_ws_psnr"]

    def score(state: Mapping[str, Tensor]) -> float:
        load_strictly(model, state)
        return validate(network, job, task.val, ranks)

    if task.val:  # without them, nothing shows that float16 will do
        kernels, narrow = dict(model.named_parameters(remove_duplicate=False)), math.nan
        state = {key: narrowed(tensor) if key in kernels else tensor for key, tensor in exact.items()}
        with suppress(MethodError):  # outputs that are not finite
            narrow = score(state)
        if not math.isclose(narrow, reported, abs_tol=LARGEST_DRIFT):
            state = exact
            if not math.isclose(found := score(state), reported, abs_tol=LARGEST_DRIFT):
                emit(Drifted(reported, found))
                record["val_ws_psnr"] = round(found, 4)
    if ranks.leads:
        record |= {"format": FORMAT, "evidence": take_evidence(network, job, *record["start"]["size"])}
        write_weights(job.outputs / FINAL_WEIGHTS, as_arrays(state), record)
    ranks.total(0)
    if ranks.leads:
        best.unlink()
