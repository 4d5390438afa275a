"""Does one job, and reports how it ended."""

import sys
import traceback

import torch

from sr360.errors import InputError, MethodError, UntrainedError
from sr360.tasks import Job, emit
from sr360.training.distributed import joined
from sr360.training.loop import train
from sr360.training.objective import start_evidence
from sr360.training.timing import run_trial
from sr360.worker import tracing
from sr360.worker.features import save_features
from sr360.worker.inference import at_precision, upscale_files, without_tf32
from sr360.worker.loading import examine_weights, ready_model
from sr360.worker.profiling import profile
from sr360.worker.tiling import enlarge_seamlessly


@without_tf32()
def _infer(job: Job) -> None:
    model = ready_model(job)
    if job.feature_blocks:
        save_features(model, job, job.feature_blocks)
    network = at_precision(model, job)
    if job.profile:
        tracing.emit_result("profile", cost=profile(model, network, job))
    (enlarge_seamlessly if job.seamless else upscale_files)(model, network, job)


def work(job: Job) -> None:
    if job.device == "cuda" and not torch.cuda.is_available():
        raise MethodError(f"A GPU was asked for, but torch {torch.__version__} sees none.")
    sys.path.append(str(job.method))
    tracing.begin(job)
    if job.training:
        with joined(job) as ranks:
            train(job, job.training, ranks)
    elif job.trial:
        run_trial(job, job.trial)
    elif job.start:
        tracing.emit_result("answer", evidence=start_evidence(job, job.start))
    elif job.examine:
        examine_weights(job)
    else:
        _infer(job)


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
