"""The job behind `harness upscale`."""

import math
import traceback
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from sr360.images import read_image, write_image
from sr360.nn.pixels import to_levels
from sr360.worker.inference import Network, ValuesError, enlarge, seeded_input
from sr360.worker.job import Job, emit
from sr360.worker.pieces import UNITS, enlarge_in_strips, strip_width


def _in_strips(network: Callable[[Tensor], Tensor], image: Tensor, job: Job) -> Tensor | None:
    """None if the network takes no strips."""
    for unit in dict.fromkeys(math.lcm(unit, job.multiple) for unit in UNITS):
        try:
            return enlarge_in_strips(network, image, job.scale, strip_width(network, image, unit), unit)
        except ValuesError:
            raise
        except Exception:
            traceback.print_exc()  # a fault that is not about sizes shows again on the whole image
    return None


@torch.no_grad()
def enlarge_seamlessly(model: nn.Module, whole: Network, job: Job) -> None:
    for name in job.upscale:
        image = seeded_input(read_image(job.inputs / f"{name}.png"), model, job.device)
        network = partial(enlarge, whole, scale=job.scale, name=name, strictness=job.strictness)
        levels = _in_strips(network, image, job)
        whole_only = levels is None
        levels = to_levels(network(image)).cpu() if levels is None else levels
        write_image(job.output(name), levels[0].permute(1, 2, 0).numpy())
        emit("image", name=name, whole_only=whole_only)
