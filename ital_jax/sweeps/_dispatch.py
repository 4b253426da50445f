"""Handing a sweep's runs to processes through submitit."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd
import submitit
from filelock import FileLock, Timeout

from ital_jax._checks import check_count
from ital_jax.sweeps import _store
from ital_jax.sweeps._protocols import complete
from ital_jax.sweeps._running import run_one
from ital_jax.sweeps._settings import Settings

_LOCAL_MINUTES, _SLURM_MINUTES = 60 * 24 * 20, 60 * 24
_GPUS = "CUDA_VISIBLE_DEVICES"


def run(
    settings: Settings,
    folder: Path | str,
    progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    workers: int = 1,
    slurm: bool = False,
) -> pd.DataFrame:
    """Run the sweep in `folder`, going on from what is stored there, and return its curves.

    Args:
        progress: Called with the oracle calls made so far and their total.
        workers: Local processes, which share out the cores.
        slurm: Submit one Slurm job for each run instead. `SBATCH_PARTITION`, `SBATCH_GPUS` and the like apply.
    """
    check_count("workers", workers)
    settings, folder = complete(settings), Path(folder).resolve()
    _store.claim(folder, settings)

    def calls_made() -> dict[tuple[str, int], int]:
        return {run: len(_store.read_run(_store.run_path(folder, *run))["rows"]) for run in settings.runs()}

    left = [run for run, calls in calls_made().items() if calls < settings.calls]
    jobs = (
        (_submit_slurm(settings, folder, left) if slurm else _submit_local(settings, folder, left, workers))
        if left
        else []
    )
    try:
        while running := [job for job in jobs if not job.done()]:
            progress(sum(calls_made().values()), len(settings.runs()) * settings.calls)
            time.sleep(0.3 * len(running))
    except BaseException:
        for job in jobs:
            job.cancel(check=False)
        raise
    for job in jobs:
        if error := job.exception():
            raise OSError(f"a run failed; see {job.paths.stderr}. The same command resumes it") from error
    return _store.read_curves(folder)


def _submit_slurm(settings: Settings, folder: Path, runs: list[tuple[str, int]]) -> list[submitit.Job]:
    try:
        executor = submitit.AutoExecutor(folder / "logs", cluster="slurm")
    except RuntimeError as error:
        raise OSError(f"there is no Slurm here: {error}") from None
    executor.update_parameters(name="ital", timeout_min=_SLURM_MINUTES, cpus_per_task=4, mem_gb=16)
    return executor.map_array(partial(_work, settings, folder), [[run] for run in runs])


def _submit_local(settings: Settings, folder: Path, runs: list[tuple[str, int]], workers: int) -> list[submitit.Job]:
    executor = submitit.AutoExecutor(folder / "logs", cluster="local")
    executor.update_parameters(timeout_min=_LOCAL_MINUTES)
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    # Rounding depends on the number of threads, so every worker gets as many cores, however many runs are left.
    each = max(len(cores) // workers, 1)
    shares = [(cores * workers)[i * each : (i + 1) * each] for i in range(min(workers, len(runs)))]
    return [executor.submit(_work_locally, share, os.environ.get(_GPUS), settings, folder, runs) for share in shares]


def _work_locally(cores: list[int], gpus: str | None, settings: Settings, folder: Path, runs: list) -> None:
    os.environ.pop(_GPUS, None)  # submitit hides the GPUs from local jobs.
    os.environ.update({"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} | ({} if gpus is None else {_GPUS: gpus}))
    if cores:
        os.sched_setaffinity(0, cores)
    _work(settings, folder, runs)


def _work(settings: Settings, folder: Path, runs: list[tuple[str, int]]) -> None:
    """Do the runs that no other process holds, then wait for the rest: their holder may be a killed command's."""
    for timeout in (0, -1):
        for run in runs:
            with suppress(Timeout), FileLock(_store.run_path(folder, *run).with_suffix(".lock"), timeout=timeout):
                run_one(settings, folder, *run)
