"""WS-PSNR on the validation images, which chooses the weights that are kept."""

import torch
from torch import nn

from sr360.nn.latitude import row_weights
from sr360.nn.pixels import to_levels
from sr360.worker.inference import as_input, enlarge
from sr360.worker.job import Job, emit
from sr360.worker.strips import read_pair
from sr360.worker.team import Team


def validate(model: nn.Module, job: Job, names: list[str], team: Team) -> float:
    """Each member of the team takes a share of the images."""
    team.share_buffers(model.eval())
    decibels = []
    for name in names[team.rank :: team.size]:
        emit("alive")
        small, reference = (columns.swapaxes(0, 1) for columns in read_pair(job.inputs, name))
        output = enlarge(
            model, as_input(small, job.device).contiguous(memory_format=torch.channels_last), job.scale, name
        )
        error = to_levels(output)[0].permute(1, 2, 0).float() - torch.tensor(reference, device=job.device)
        weights = row_weights(len(error), error.device)[:, 0]
        decibels.append(float(10 * torch.log10(255**2 * weights.sum() / (error.square().mean((1, 2)) @ weights))))
    model.train()
    return team.total(sum(decibels)) / len(names)
