"""Slurm jobs, through submitit. That needs Unix's signals, so this module is imported only to submit."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError

from ital_jax.sweeps._running import Job, work
from ital_jax.sweeps._settings import Run, Settings, Slurm

_MOST_REQUEUES = 10


class _Requeued(submitit.helpers.Checkpointable):
    """Work that is submitted again when its time runs out. The run's own file is its checkpoint."""

    def __call__(self, settings: Settings, folder: Path, run: Run) -> None:
        work(settings, folder, [run])


@contextmanager
def submit(settings: Settings, folder: Path, runs: list[Run], slurm: Slurm) -> Iterator[list[Job]]:
    """Submit one job for each run, and cancel them if the block is left by an exception.

    Raises:
        OSError: There is no Slurm here, or it refused the jobs.
    """
    try:
        executor = submitit.SlurmExecutor(folder / "logs", max_num_timeout=_MOST_REQUEUES)
    except RuntimeError as error:
        raise OSError(f"there is no Slurm here: {error}") from None
    executor.update_parameters(
        job_name="ital",
        time=slurm.minutes,
        mem=f"{slurm.memory}G",
        gpus_per_node=slurm.gpus or None,
        cpus_per_task=slurm.cores,
        srun_args=[f"--cpus-per-task={slurm.cores}"],  # In some versions of Slurm, srun does not inherit it.
    )
    try:
        with redirect_stderr(io.StringIO()):  # submitit prints the refusal that it also raises.
            jobs = executor.map_array(_Requeued(), [settings] * len(runs), [folder] * len(runs), runs)
    except (FailedJobError, FailedSubmissionError) as error:
        raise OSError(f"Slurm refused the jobs: {' '.join(str(error).split())}") from None
    try:
        yield [_as_job(job) for job in jobs]
    except BaseException:
        for job in jobs:
            job.cancel(check=False)
        raise


def _as_job(job: submitit.Job) -> Job:
    return Job(done=job.done, failed=lambda: job.exception() is not None, log=job.paths.stderr)
