"""`python -m sr360.worker JOB.json` does one job. With --follow-stdin it ends once its standard input closes."""

import os
import sys
import threading
import traceback
from pathlib import Path

import torch

from sr360.errors import InputError, MethodError, UntrainedError
from sr360.worker.enlarging import enlarge_seamlessly
from sr360.worker.inference import upscale_files
from sr360.worker.job import Job, emit
from sr360.worker.loading import ready_model
from sr360.worker.profiling import profile
from sr360.worker.team import joined
from sr360.worker.training import train


def follow_parent() -> None:
    """The pipe closes however the harness ends, so no worker outlives it."""
    while os.read(0, 1024):
        pass
    os._exit(1)


def work(job: Job) -> None:
    if job.device == "cuda" and not torch.cuda.is_available():
        raise MethodError(f"A GPU was asked for, but torch {torch.__version__} sees none.")
    sys.path.append(str(job.method))
    if job.training:
        with joined(job) as team:
            train(job, job.training, team)
        return
    # A GPU would otherwise round the inputs of float32 convolutions to ten bits.
    torch.backends.cudnn.allow_tf32 = False
    torch.manual_seed(0)
    model, entry = ready_model(job)
    if job.profile:
        emit("profile", cost=profile(model, job) | {"weights_entry": entry})
    (enlarge_seamlessly if job.seamless else upscale_files)(model, job)


def main() -> int:
    if "--follow-stdin" in sys.argv:
        threading.Thread(target=follow_parent, daemon=True).start()
    try:
        work(Job.from_json(Path(sys.argv[1]).read_text(encoding="utf-8")))
    except Exception as error:
        traceback.print_exc()
        message = str(error) if isinstance(error, MethodError | InputError) else f"{type(error).__name__}: {error}"
        emit("error", message=message, untrained=isinstance(error, UntrainedError))
        return 1
    emit("finished")
    return 0


if __name__ == "__main__":
    sys.exit(main())
