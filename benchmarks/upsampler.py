"""`python benchmarks/upsampler.py`: ODA-SRN's folded upsampler against its literal form, on the CPU."""

from functools import partial
from typing import Any

import torch

from sr360.plugins.discovery import known_methods
from sr360.worker.loading import import_plugin
from timing import machine, seconds


def run(layer: Any, features: torch.Tensor, literal: bool) -> None:
    with torch.set_grad_enabled(layer.training):
        output = layer.literal(features, 0, 1024) if literal else layer(features)
        if layer.training:
            output.sum().backward()


if __name__ == "__main__":
    method = known_methods()["oda_srn"]
    layer = import_plugin(method.folder).build(4, **method.variant("lite", 4, {}).settings).upsampler
    print(f"{machine()}\n\n| Work, lite ×4 | Literal (ms) | Folded (ms) | Ratio |\n|---|--:|--:|--:|")
    for title, batch, width in (("One 2048×1024 output", 1, 512), ("Forward and backward, two strips", 2, 32)):
        features = torch.randn(batch, 32, 256, width).contiguous(memory_format=torch.channels_last).requires_grad_()
        literal, folded = (seconds(partial(run, layer.train(batch > 1), features, form), 3) for form in (True, False))
        print(f"| {title} | {literal * 1e3:.0f} | {folded * 1e3:.0f} | {literal / folded:.1f}× |")
