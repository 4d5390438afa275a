"""WS-PSNR on the validation images, which chooses the weights that are kept."""

import torch

from sr360.nn.latitude import row_weights
from sr360.nn.pixels import to_levels
from sr360.worker.feeding import Fed
from sr360.worker.inference import enlarge, seeded_input, without_tf32
from sr360.worker.job import Job, emit
from sr360.worker.strips import read_pair
from sr360.worker.team import Team


@without_tf32()
def validate(network: Fed, job: Job, names: list[str], team: Team) -> float:
    """Each member of the team takes a share of the images. Leaves the network in evaluation mode."""
    team.share_buffers(network.eval())
    decibels = []
    for name in names[team.rank :: team.size]:
        emit("alive")
        small, reference = (columns.swapaxes(0, 1) for columns in read_pair(job.inputs, name))
        output = enlarge(network, seeded_input(small, network, job.device), job.scale, name)
        error = to_levels(output)[0].permute(1, 2, 0).float() - torch.tensor(reference, device=job.device)
        weights = row_weights(len(error), error.device)[:, 0]
        decibels.append(float(10 * torch.log10(255**2 * weights.sum() / (error.square().mean((1, 2)) @ weights))))
    return team.total(sum(decibels)) / len(names)
