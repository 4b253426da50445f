"""Sweeps on mocks of Slurm's commands."""

import os
import signal
import subprocess
import time

import pytest

from ital_jax import sweeps
from ital_jax.sweeps import _slurm, _store

SETTINGS = sweeps.Settings(criteria=("random",), calls=2, seeds=2, batch=1)
ACCEPT = 'cp "$1" "$(dirname "$0")/script"; echo "Submitted batch job 12"'


@pytest.fixture
def mock(tmp_path, monkeypatch):
    """Put a shell script on the path. Until then, each of Slurm's commands only records its arguments."""

    def install(name, body):
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$@" >> "$0.calls"\n{body}\n')
        (tmp_path / name).chmod(0o755)

    for name in ("srun", "sacct", "scancel", "scontrol"):
        install(name, "")
    install("sbatch", ACCEPT)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return install


def test_each_run_gets_a_job_with_its_resources_and_ctrl_c_cancels_them(mock, tmp_path):
    slurm = sweeps.Slurm(minutes=90, memory=5, gpus=2, cores=3)
    with pytest.raises(KeyboardInterrupt), _slurm.submit(SETTINGS, tmp_path, SETTINGS.runs(), slurm):
        raise KeyboardInterrupt
    lines = (tmp_path / "script").read_text().splitlines()
    asked = {line.removeprefix("#SBATCH --") for line in lines}
    assert asked >= {"array=0-1%2", "time=90", "mem=5G", "gpus-per-node=2", "cpus-per-task=3"}
    assert ["--cpus-per-task=3" in line.split() for line in lines if line.startswith("srun")] == [True]
    assert (tmp_path / "scancel.calls").read_text().split() == ["12_0", "12_1"]


def test_a_refusal_is_one_line(mock, tmp_path, capfd):
    mock("sbatch", "echo 'sbatch: error: no such partition' >&2; echo 'sbatch: error: failed' >&2; exit 1")
    with pytest.raises(OSError, match="^Slurm refused the jobs: sbatch: error: no such partition sbatch: error: fail"):
        sweeps.run(SETTINGS, tmp_path / "sweep", slurm=True)
    assert capfd.readouterr().err == ""


def test_a_job_that_runs_out_of_time_is_requeued_and_finishes(mock, tmp_path):
    settings, folder = sweeps.Settings(criteria=("random",), calls=12, seeds=1, batch=1), tmp_path / "sweep"
    mock("srun", 'while [ "$1" != --cpus-per-task=4 ]; do shift; done; shift; echo $$ > "$0.pid"; exec "$@"')
    _store.claim(folder, settings)
    with _slurm.submit(settings, folder, settings.runs(), sweeps.Slurm(minutes=2)) as (job,):
        command, environment = ["bash", tmp_path / "script"], os.environ | {"SLURM_JOB_ID": "12"}
        with subprocess.Popen(command, env=environment) as process:
            while process.poll() is None and not _store.run_path(folder, "random", 0).exists():
                time.sleep(0.005)
            os.kill(int((tmp_path / "srun.pid").read_text()), signal.SIGUSR2)
        assert (tmp_path / "scontrol.calls").read_text() == "requeue 12\n"
        assert not job.done()
        subprocess.run(command, env=environment, check=True)
        assert not job.failed()
    assert sweeps.read_curves(folder)["calls"].tolist() == list(range(1, 13))
