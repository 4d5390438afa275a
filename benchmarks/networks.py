"""`python benchmarks/networks.py [PRECISION...]`: the networks at their published size, on a GPU if there is one."""

import itertools
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import torch

from literal_upsampler import literal_upsampler
from sr360.plugins.discovery import known_methods
from sr360.runtimes.base import WORKER_ENVIRONMENT
from sr360.study.candidate import Candidate
from sr360.tasks import Job
from sr360.training.distributed import Ranks
from sr360.training.trainer import Trainer
from sr360.worker.inference import at_precision
from sr360.worker.loading import build_model
from timing import DEVICE, machine, seconds

REPEATS = 20 if DEVICE == "cuda" else 1
# EDSR and RCAN are plain convolutions, and their speed on a CPU is oneDNN's.
NETWORKS = [("osrt", "paper"), ("osrt", "light"), ("oda_srn", "paper")]
NETWORKS += [("edsr", "paper"), ("rcan", "paper")] if DEVICE == "cuda" else []


def job_of(name: str, preset: str, precision: str = "float32", **settings: Any) -> Job:
    candidate = Candidate.of(known_methods()[name], preset, 4, settings)
    return Job(candidate.method.folder, candidate.settings, 4, DEVICE, None, Path(), Path(), precision=precision)


def noise(batch: int, height: int, width: int) -> torch.Tensor:
    return torch.rand(batch, height, width, 3, device=DEVICE).permute(0, 3, 1, 2)


def unfold(model: Any) -> None:
    """Makes ODA-SRN compute its upsampler layer by layer, as the paper describes it."""
    model.upsampler.forward = partial(literal_upsampler, model.upsampler)


@torch.no_grad()
def forward(job: Job, literal: bool = False) -> float:
    model = build_model(job).eval()
    if literal:
        unfold(model)
    return seconds(partial(at_precision(model, job), noise(1, 256, 512)), REPEATS)


def step(preset: str, literal: bool = False, **settings: Any) -> float:
    recipe = Candidate.of(known_methods()["oda_srn"], preset, 4, {}).recipe
    trainer = Trainer(job_of("oda_srn", preset, **settings), recipe, 100, Ranks(0, 1, DEVICE))
    if literal:
        unfold(trainer.objective.model)
    width = recipe.strip_width or (512 if DEVICE == "cuda" else 32)
    batch = noise(recipe.batch, 256, width), noise(recipe.batch, 1024, 4 * width)
    return seconds(partial(trainer.step, itertools.repeat(batch)), 5)


def main(precisions: list[str]) -> None:
    torch.backends.cudnn.allow_tf32 = False
    print(f"{machine()}\n\n| One 2048×1024 output at ×4 | Precision | ms |\n|---|---|--:|")
    for (name, preset), precision in itertools.product(NETWORKS, precisions):
        print(f"| {name} {preset} | {precision} | {forward(job_of(name, preset, precision)) * 1e3:.1f} |", flush=True)
    print(f"| oda_srn paper, literal upsampler | float32 | {forward(job_of('oda_srn', 'paper'), True) * 1e3:.1f} |")

    print("\n| ODA-SRN's training step | Without DA and DOU (ms) | Whole | Literal upsampler |\n|---|--:|--:|--:|")
    for preset in ("lite", "paper"):
        plain = step(preset, distortion_attention=False, offset_upsampler=False)
        print(f"| {preset} | {plain * 1e3:.0f} | {step(preset) / plain:.2f}× | {step(preset, True) / plain:.2f}× |")


if __name__ == "__main__":
    if not WORKER_ENVIRONMENT.items() <= os.environ.items():  # they are read as a process starts
        sys.exit(subprocess.run([sys.executable, *sys.argv], env=os.environ | WORKER_ENVIRONMENT).returncode)
    main(sys.argv[1:] or ["float32"])
