"""The job behind `harness upscale`."""

from functools import partial

import torch

from sr360.images import read_image, write_image
from sr360.worker.inference import as_input, enlarge
from sr360.worker.job import Job, emit
from sr360.worker.pieces import enlarge_in_strips, strip_width
from sr360.worker.precision import Network


@torch.no_grad()
def enlarge_seamlessly(whole: Network, job: Job) -> None:
    for name in job.upscale:
        image = as_input(read_image(job.inputs / f"{name}.png"), job.device)
        network = partial(enlarge, whole, scale=job.scale, name=name)
        levels = enlarge_in_strips(network, image, job.scale, strip_width(network, image))
        write_image(job.output(name), levels[0].permute(1, 2, 0).numpy())
        emit("image", name=name)
