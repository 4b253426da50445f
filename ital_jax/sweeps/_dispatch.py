"""Doing a sweep's runs: in this process, in local workers, or as Slurm jobs."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import pandas as pd

from ital_jax._checks import check_count
from ital_jax.sweeps import _local, _store
from ital_jax.sweeps._protocols import complete
from ital_jax.sweeps._running import Job, work
from ital_jax.sweeps._settings import Run, Settings, Slurm


def run(
    settings: Settings,
    folder: Path | str,
    progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    workers: int = 1,
    slurm: Slurm | bool = False,
) -> pd.DataFrame:
    """Run the sweep in `folder`, going on from what this code has stored there.

    Args:
        settings: The sweep.
        folder: Where it is stored.
        progress: Called with the oracle calls made so far and their total.
        workers: Local processes, which share out the cores. With one, the runs are done in this process.
        slurm: Submit one Slurm job for each run instead, with these resources, or those of `Slurm()` if True.

    Returns:
        The curves, as `read_curves` gives them.

    Raises:
        ValueError: The settings cannot be run, or `folder` holds results of other settings or of other code.
        OSError: Slurm refused the jobs, or a worker or job failed.
    """
    check_count("workers", workers)
    settings, folder = complete(settings), Path(folder).resolve()
    _store.claim(folder, settings)
    calls: dict[Run, int] = {}

    def count_calls(runs: list[Run]) -> None:
        calls.update({run: len(_store.read_run(_store.run_path(folder, *run))["rows"]) for run in runs})
        progress(sum(calls.values()), len(calls) * settings.calls)

    count_calls(settings.runs())
    left = [run for run, made in calls.items() if made < settings.calls]
    if left and slurm:
        from ital_jax.sweeps import _slurm

        _wait(_slurm.submit(settings, folder, left, Slurm() if slurm is True else slurm), lambda: count_calls(left))
    elif left and workers > 1:
        _wait(_local.start(folder, workers, len(left)), lambda: count_calls(left))
    else:
        work(settings, folder, left, lambda run: count_calls([run]))
    return _store.read_curves(folder)


def _wait(started: AbstractContextManager[list[Job]], show_progress: Callable[[], None]) -> None:
    with started as jobs:
        while running := [job for job in jobs if not job.done()]:
            time.sleep(0.3 * len(running))
            show_progress()
    for job in jobs:
        if job.failed():
            raise OSError(f"a run failed; see {job.log}. The same command resumes it")
