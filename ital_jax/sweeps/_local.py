"""Worker processes on this machine."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ital_jax.sweeps._running import Job


@contextmanager
def start(folder: Path, workers: int, runs_left: int) -> Iterator[list[Job]]:
    """Start workers that share the runs of the sweep in `folder`, and stop them when the block is left."""
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    # Rounding depends on the number of threads, so every worker gets as many cores, however many runs are left.
    each = max(len(cores) // workers, 1)
    shares = [(cores * workers)[i * each : (i + 1) * each] for i in range(min(workers, runs_left))]
    (folder / "logs").mkdir(exist_ok=True)
    with ExitStack() as stack:
        yield [
            stack.enter_context(_worker(folder, share, folder / "logs" / f"worker-{number}.log"))
            for number, share in enumerate(shares)
        ]


@contextmanager
def _worker(folder: Path, cores: list[int], log: Path) -> Iterator[Job]:
    command = [sys.executable, "-P", "-m", "ital_jax.sweeps._worker", str(folder), *map(str, cores)]
    # A worker imports the code that this process did, and leaves room on a GPU for the others.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    with log.open("ab") as output, subprocess.Popen(command, stdout=output, stderr=output, env=environment) as process:
        try:
            yield Job(done=lambda: process.poll() is not None, failed=lambda: process.wait() != 0, log=log)
        finally:
            process.kill()
