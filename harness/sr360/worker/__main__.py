"""`python -m sr360.worker JOB.json` does one job. Without a file, it serves the jobs on its standard input."""

import sys
from pathlib import Path

from sr360.tasks import Job
from sr360.worker import tracing

if __name__ == "__main__":
    tracing.install()
    from sr360.dispatch import attempt
    from sr360.serve import serve

    sys.exit(attempt(Job.from_json(Path(sys.argv[1]).read_text(encoding="utf-8"))) if sys.argv[1:] else serve())
