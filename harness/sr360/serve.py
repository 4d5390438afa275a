"""Gives each job a process of its own, forked from one that has imported torch: that takes seconds, a fork none."""

import importlib
import json
import os
import sys
import threading
from typing import Any

from sr360.dispatch import attempt
from sr360.tasks import Job, emit


def _follow_parent() -> None:
    """The pipe closes however the harness ends, so no worker outlives it."""
    while os.read(0, 1024):
        pass
    os._exit(1)


def _do(job: Job, request: dict[str, Any]) -> int:
    emit("started", pid=os.getpid())
    threading.Thread(target=_follow_parent, daemon=True).start()
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    return attempt(job)


def serve() -> int:
    for line in sys.stdin:
        request = json.loads(line)
        job = Job.from_json(request["job"])
        if sys.platform != "linux":  # where a fork is missing or unsafe, this process does one job
            return _do(job, request)
        if job.profile or job.training or job.trial:
            importlib.import_module("torch._dynamo")  # counters and optimisers would each import it
        if not (child := os.fork()):
            return _do(job, request)
        emit("exited", status=os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    return 0
