"""`python benchmarks/gpu.py`: every figure that needs a GPU. It needs the `dev` and `peers` extras."""

import subprocess
import sys
from pathlib import Path

from timing import DEVICE

if __name__ == "__main__":
    if DEVICE != "cuda":
        sys.exit("torch sees no GPU.")
    for script, *arguments in (["metrics.py"], ["ssim.py"], ["networks.py", "float32", "float16"], ["drift.py"]):
        subprocess.run([sys.executable, Path(__file__).with_name(script), *arguments], check=True)
