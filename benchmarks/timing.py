"""What the benchmarks share."""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image

from sr360.data.dataset import open_dataset
from sr360.images import Picture, read_image
from sr360.runtimes.hardware import cpu_hardware
from sr360.store import Store


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The median, after one warm-up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def machine() -> str:
    cpu = cpu_hardware()
    return f"{cpu['threads']} threads of {cpu['cpu']}" + (
        f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    )


def demo_picture(width: int) -> Picture:
    scene = read_image(open_dataset("demo", Store.default()).images("test")[0].path)
    return np.array(Image.fromarray(scene).resize((width, width // 2)))
