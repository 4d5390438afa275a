"""Names the machine that timings belong to."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from sr360.parallel import core_count


def cpu_hardware() -> dict[str, str]:
    # On Linux, platform.processor() is empty or only the architecture.
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", details.read_text()) if details.exists() else None
    return {
        "cpu": model[1] if model else platform.processor() or platform.machine(),
        "threads": os.environ.get("OMP_NUM_THREADS") or str(core_count()),
        "system": f"{platform.system()} {platform.machine()}",
    }


def nvidia_gpus() -> list[str]:
    """Asks the driver, since the host's torch may be a CPU build while a container's is not."""
    if not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return []
    answer = subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], capture_output=True, text=True)
    return [] if answer.returncode else answer.stdout.splitlines()
