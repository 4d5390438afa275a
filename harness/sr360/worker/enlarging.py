"""The job behind `harness upscale`."""

from functools import partial

import torch
from torch import nn

from sr360.images import read_image, write_png
from sr360.worker.inference import as_input, enlarge
from sr360.worker.job import Job, emit
from sr360.worker.pieces import enlarge_in_strips, strip_width


@torch.no_grad()
def enlarge_seamlessly(model: nn.Module, job: Job) -> None:
    for name in job.upscale:
        image = as_input(read_image(job.inputs / f"{name}.png"), job.device)
        network = partial(enlarge, model, scale=job.scale, name=name)
        levels = enlarge_in_strips(network, image, job.scale, strip_width(network, image))
        # The host encodes it again, with its tags.
        write_png(job.outputs / f"{name}.png", levels[0].permute(1, 2, 0).numpy(), compress_level=0)
        emit("image", name=name)
