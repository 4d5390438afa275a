"""Removes a harness's containers when it ends, however it ends.

`python -m sr360.runtimes.docker.reaper OWNER` waits for its standard input to close, which only the harness holds open.
"""

import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

OWNER_LABEL = "sr360.owner"


@contextmanager
def reaped() -> Iterator[dict[str, str]]:
    """Yields the labels that mark a container for removal, should this process die inside the block."""
    owner = uuid.uuid4().hex
    command = [sys.executable, "-P", "-m", __name__, owner]
    # A session of its own keeps it clear of signals sent to the harness's process group.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True) as reaper:
        yield {OWNER_LABEL: owner}
        reaper.kill()


def main() -> None:
    sys.stdin.buffer.read()
    from sr360.errors import InputError
    from sr360.runtimes.docker.engine import ENGINE_ERRORS, connect

    with suppress(InputError, *ENGINE_ERRORS):
        for container in connect().containers.list(all=True, filters={"label": f"{OWNER_LABEL}={sys.argv[1]}"}):
            container.remove(force=True, v=True)


if __name__ == "__main__":
    main()
