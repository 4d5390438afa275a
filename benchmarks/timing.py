"""What the benchmarks share."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from sr360.data.dataset import open_dataset
from sr360.images import Picture, read_image
from sr360.runtimes.hardware import cpu_hardware, nvidia_gpus
from sr360.store import Store


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The median, after one warm-up. Scores come back to the host, so a GPU needs no further waiting."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def machine() -> str:
    cpu = cpu_hardware()
    return ", ".join([f"{cpu['threads']} threads of {cpu['cpu']}", *nvidia_gpus()[:1]])


def demo_picture(width: int) -> Picture:
    scene = read_image(open_dataset("demo", Store.default()).images("test")[0].path)
    return np.array(Image.fromarray(scene).resize((width, width // 2)))


def harness(*arguments: object, store: Path) -> tuple[float, float]:
    """Runs the command beside the store. Gives its seconds, and the peak MB of its largest process."""
    command = [sys.executable, "-m", "sr360", *map(str, arguments)]
    start = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        environment = os.environ | {"SR360_HOME": str(store)}
        process = subprocess.Popen(command, cwd=store.parent, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise RuntimeError(log.read().decode())
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
