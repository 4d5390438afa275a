"""Measures what a network costs: parameters, multiply-accumulates, time and memory."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from sr360.images import read_image
from sr360.tasks import Costs, Job, Progress, Upscale, emit
from sr360.worker.flops import counting
from sr360.worker.inference import Network, as_input, enlarge, is_compiled

FEWEST_PASSES = 3
SHORTEST_TIMING_SECONDS = 0.5
ENOUGH_SECONDS = 10  # passes this slow vary too little to be worth repeating
# Only after a pass this slow is the runtime told that the job lives, since telling wakes the host.
SLOW_PASS_SECONDS = 0.2


def median_seconds(passes: Sequence[Callable[[], object]], synchronise: Callable[[], None]) -> float:
    """Times whole rounds of passes that have been warmed up, waiting for the device around each."""
    seconds: list[float] = []
    while sum(seconds) < (ENOUGH_SECONDS if len(seconds) < FEWEST_PASSES else SHORTEST_TIMING_SECONDS):
        for run in passes:
            synchronise()
            start = time.perf_counter()
            run()
            synchronise()
            seconds.append(time.perf_counter() - start)
            if seconds[-1] > SLOW_PASS_SECONDS:
                emit(Progress())
    return statistics.median(seconds)


def peak_bytes(run: Callable[[], object], device: str) -> int:
    """The most memory that tensors made by `run` hold at once."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        run()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profiler:
        run()
    assert profiler.kineto_results is not None
    changes = [event for event in profiler.kineto_results.events() if event.name() == "[memory]"]
    changes.sort(key=lambda event: event.start_ns())
    return max(itertools.accumulate((event.nbytes() for event in changes), initial=0))


@torch.no_grad()
def profile(model: nn.Module, network: Network, job: Job, task: Upscale) -> Costs:
    """`network` is the model in the job's precision. Operations are counted on the model itself."""
    images: dict[str, Tensor] = {
        name: as_input(read_image(job.inputs / f"{name}.png"), job.device) for name in task.timed
    }
    first, image = next(iter(images.items()))
    for each in images.values() if is_compiled(job) else ():
        emit(Progress())
        network(each)
    # In float32 this pass is also the warm-up, so tables that a network builds once count towards its memory.
    peak = peak_bytes(partial(enlarge, network, image, job.scale, first), job.device)
    held = sum(tensor.nbytes for tensor in (*model.parameters(), *model.buffers(), image))

    counted = list(images.values()) if task.count_every_input else [image]
    with counting(model) as count:
        for image in counted:
            emit(Progress())
            model(image)

    emit(Progress())
    passes = [partial(network, image) for image in images.values()]
    return Costs(
        seconds=median_seconds(passes, torch.get_device_module(job.device).synchronize),
        timing="forward" if job.precision == "float32" or is_compiled(job) else "uncompiled",
        params=sum(weight.numel() for weight in model.parameters()),
        macs=count.macs / len(counted),
        peak_bytes=peak + held,
        uncounted=sorted(count.uncounted),
    )
