"""Enlarges pictures with a network, and checks what it returns."""

from concurrent.futures import Future, ThreadPoolExecutor

import torch
from torch import Tensor, nn

from sr360.errors import MethodError
from sr360.images import Picture, read_image, write_png
from sr360.nn.pixels import to_float, to_levels
from sr360.worker.job import Job, emit


def as_input(picture: Picture, device: str) -> Tensor:
    return to_float(torch.tensor(picture[None], device=device))


@torch.no_grad()
def enlarge(model: nn.Module, image: Tensor, scale: int, name: str) -> Tensor:
    """The network's own values, once their shape and finiteness are checked."""
    output = model(image)
    batch, channels, height, width = image.shape
    expected = (batch, channels, height * scale, width * scale)
    if not isinstance(output, Tensor):
        raise MethodError(f"The output for '{name}' is a {type(output).__name__}, not a tensor.")
    if output.shape != expected:
        raise MethodError(f"The output for '{name}' has shape {tuple(output.shape)}, not {expected}.")
    if not torch.stack(output.aminmax()).isfinite().all():
        raise MethodError(f"The output for '{name}' contains NaN or infinity.")
    return output


def upscale_files(model: nn.Module, job: Job) -> None:
    def save(name: str, picture: Picture, largest: float) -> None:
        write_png(job.outputs / f"{name}.png", picture)
        emit("image", name=name, largest=largest)

    # One picture is encoded while the next is computed.
    with ThreadPoolExecutor(1) as encoder:
        saving: Future[None] | None = None
        for name in job.upscale:
            output = enlarge(model, as_input(read_image(job.inputs / f"{name}.png"), job.device), job.scale, name)
            picture = to_levels(output)[0].permute(1, 2, 0).contiguous().cpu().numpy()
            if saving:
                saving.result()
            saving = encoder.submit(save, name, picture, float(output.amax()))
        if saving:
            saving.result()
