"""Starts two Ray nodes and runs harness commands on them. It kills the second node once a file `stalled` appears."""

import json
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

ADDRESS = "127.0.0.1:6379"
QUIET = {"RAY_USAGE_STATS_ENABLED": "0"}
QUICK_TO_NOTICE = {"RAY_health_check_initial_delay_ms": "0", "RAY_health_check_period_ms": "500"}


def start_node(name, threads, *flags):
    """To OpenMP "1,1" is one thread too, so the nodes report unlike hardware and still round alike."""
    command = [Path(sys.executable).with_name("ray"), "start", "--block", "--num-cpus=1", "--num-gpus=0", *flags]
    command += ["--object-store-memory=80000000", "--node-ip-address=127.0.0.1", "--disable-usage-stats"]
    environment = os.environ | {"TEST_NODE": name, "OMP_NUM_THREADS": threads, "PYTHONUNBUFFERED": "1"}
    node = psutil.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
    assert any("--block" in line for line in node.stdout)
    return node


def kill(node):
    for process in [node, *node.children(recursive=True)] if node.poll() is None else []:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def main(commands):
    os.environ.update(QUIET | QUICK_TO_NOTICE, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex())
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        stack.callback(kill, start_node("first", "1", "--head", "--include-dashboard=false", f"--temp-dir={folder}"))
        stack.callback(kill, second := start_node("second", "1,1", f"--address={ADDRESS}"))
        for command in commands:
            words = [sys.executable, "-m", "sr360", *shlex.split(command)]
            harness = subprocess.Popen(words, env=os.environ | {"RAY_ADDRESS": ADDRESS}, stderr=subprocess.STDOUT)
            stack.callback(harness.kill)
            while harness.poll() is None:
                time.sleep(0.1)
                if Path("stalled").exists():
                    kill(second)
            assert harness.returncode == 0, command


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
