"""Does one job, and reports how it ended."""

import sys
import traceback

import torch

from sr360.errors import InputError, MethodError, UntrainedError
from sr360.worker.enlarging import enlarge_seamlessly
from sr360.worker.features import save_features
from sr360.worker.inference import upscale_files
from sr360.worker.job import Job, emit
from sr360.worker.loading import ready_model
from sr360.worker.precision import at_precision
from sr360.worker.profiling import profile
from sr360.worker.team import joined
from sr360.worker.training import train
from sr360.worker.trial import run_trial


def work(job: Job) -> None:
    if job.device == "cuda" and not torch.cuda.is_available():
        raise MethodError(f"A GPU was asked for, but torch {torch.__version__} sees none.")
    sys.path.append(str(job.method))
    if job.training:
        with joined(job) as team:
            train(job, job.training, team)
        return
    if job.trial:
        run_trial(job, job.trial)
        return
    # A GPU would otherwise round the inputs of float32 convolutions to ten bits.
    torch.backends.cudnn.allow_tf32 = False
    torch.manual_seed(0)
    model, entry = ready_model(job)
    if job.feature_blocks:
        save_features(model, job, job.feature_blocks)
    network = at_precision(model, job)
    if job.profile:
        emit("profile", cost=profile(model, network, job) | {"weights_entry": entry})
    (enlarge_seamlessly if job.seamless else upscale_files)(network, job)


def attempt(job: Job) -> int:
    try:
        work(job)
    except Exception as error:
        traceback.print_exc()
        message = str(error) if isinstance(error, MethodError | InputError) else f"{type(error).__name__}: {error}"
        emit("error", message=message, untrained=isinstance(error, UntrainedError))
        return 1
    emit("finished")
    return 0
