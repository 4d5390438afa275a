"""Enlarges pictures with a network, and checks what it returns."""

import torch
from torch import Tensor

from sr360.errors import MethodError
from sr360.images import Picture, read_image, write_image
from sr360.nn.pixels import to_float, to_levels
from sr360.parallel import read_ahead
from sr360.worker.job import Job, emit
from sr360.worker.precision import Network


def as_input(picture: Picture, device: str) -> Tensor:
    return to_float(torch.tensor(picture[None], device=device))


@torch.no_grad()
def enlarge(network: Network, image: Tensor, scale: int, name: str) -> Tensor:
    """The network's own values, once their shape and finiteness are checked."""
    output = network(image)
    batch, channels, height, width = image.shape
    expected = (batch, channels, height * scale, width * scale)
    if not isinstance(output, Tensor):
        raise MethodError(f"The output for '{name}' is a {type(output).__name__}, not a tensor.")
    if output.shape != expected:
        raise MethodError(f"The output for '{name}' has shape {tuple(output.shape)}, not {expected}.")
    if not torch.stack(output.aminmax()).isfinite().all():
        raise MethodError(f"The output for '{name}' contains NaN or infinity.")
    return output


def upscale_files(network: Network, job: Job) -> None:
    def read(name: str) -> Picture:
        return read_image(job.inputs / f"{name}.png")

    for name, small in zip(job.upscale, read_ahead(read, job.upscale), strict=True):
        output = enlarge(network, as_input(small, job.device), job.scale, name)
        write_image(job.output(name), to_levels(output)[0].permute(1, 2, 0).contiguous().cpu().numpy())
        emit("image", name=name, largest=float(output.amax()))
