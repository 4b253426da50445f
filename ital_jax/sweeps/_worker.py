"""A local worker's program: `python -m ital_jax.sweeps._worker FOLDER [CORE ...]`."""

import os
import sys
from pathlib import Path

from ital_jax.sweeps._running import work
from ital_jax.sweeps._store import read_settings

if __name__ == "__main__":
    folder, cores = Path(sys.argv[1]), [int(core) for core in sys.argv[2:]]
    if cores:
        os.sched_setaffinity(0, cores)
    settings = read_settings(folder)
    work(settings, folder, settings.runs())
