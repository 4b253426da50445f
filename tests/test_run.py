import json
import os
import shutil
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ital_jax
from ital_jax import cli, report


def test_run_writes_the_same_results_for_the_same_seed(ital, tmp_path):
    results = [ital("run", "--calls", 3, "--seeds", 2, "--out", out) for out in "ab"]
    assert [result.returncode for result in results] == [0, 0], results[0].stderr
    assert "calls to" in results[0].stdout
    curves = pd.read_csv(tmp_path / "a" / "curves.csv")
    assert list(curves) == ["criterion", "seed", "calls", "accuracy", "log_loss", "relevant"]
    assert len(curves) == 2 * 2 * 3
    assert (tmp_path / "a" / "curves.csv").read_text() == (tmp_path / "b" / "curves.csv").read_text()
    assert (tmp_path / "a" / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads((tmp_path / "a" / "settings.json").read_text())["settings"]["calls"] == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--data", "mnsit"], "choose from digits, mnist"),
        (["--criterion", "dail"], "choose from random"),
        (["--protocol", "mine"], "choose from best, thesis"),
        (["--calls", 5000], "from 1 to 1000"),
        (["--seeds", 0], "at least 1"),
        (["--slurm-gpus", 1], "--slurm-gpus needs --slurm"),
        (["--slurm", "--slurm-memory", 0], "memory must be a whole number of at least 1"),
    ],
)
def test_bad_options_get_one_line(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["ital", "run", *map(str, arguments)])
    with pytest.raises(SystemExit, match="2"):
        cli.main()
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_calls_to_reach_is_read_off_the_mean_curve():
    accuracies = {0: [0.2, 0.9, 0.6, 0.9], 1: [0.2, 0.3, 0.8, 0.9]}
    curves = pd.DataFrame(
        [(seed, 10 * (i + 1), value) for seed, values in accuracies.items() for i, value in enumerate(values)],
        columns=["seed", "calls", "accuracy"],
    )
    assert report.calls_to_reach(curves, 0.7) == (30, 20, 30, 40)
    assert report.calls_to_reach(curves, 0.95).calls == np.inf
    assert str(report.calls_to_reach(curves, 0.95)) == "> 40"


def test_the_version(ital):
    assert ital("--version").stdout == f"ital_jax {version('ital-jax')}\n"


def test_edited_source_gets_a_new_folder_and_one_worker_needs_no_submitit(ital, tmp_path):
    # `python -m` imports from the working folder first, so these stand in for the installed packages.
    shutil.copytree(Path(ital_jax.__file__).parent, tmp_path / "ital_jax")
    (tmp_path / "submitit.py").write_text("raise ImportError('no SIGCONT on Windows')")
    command = ("run", "--model", "gp", "--criterion", "random", "--calls", 1, "--seeds", 1)
    assert ital(*command).returncode == 0
    (first,) = (tmp_path / "results").iterdir()
    with (tmp_path / "ital_jax" / "__init__.py").open("a") as source:
        source.write("# edited\n")
    result = ital(*command)
    (second,) = set((tmp_path / "results").iterdir()) - {first}
    assert (result.returncode, second.name in result.stderr) == (0, True)


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_prints_no_traceback_and_leaves_no_process(tmp_path, command_environment, workers):
    # The tests may be a background job, whose processes ignore Ctrl-C.
    program = "import signal; signal.signal(signal.SIGINT, signal.SIG_DFL); import ital_jax.__main__"
    command = [sys.executable, "-c", program, "run", "--calls", "900", "--workers", str(workers), "--out", "."]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        env=command_environment,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        while process.poll() is None and not list(tmp_path.glob("runs/[!.]*.json")):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        lines = process.communicate()[1].splitlines()
    assert (process.returncode, [line for line in lines if "oracle calls" not in line]) == (130, ["ital: interrupted"])
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


@pytest.mark.parametrize(
    "body",
    [
        "try: press()\n    except KeyboardInterrupt: raise ImportError('initialization failed')",
        "type('Callback', (), {'__del__': lambda self: press()})(); time.sleep(0.5); print('went on')",
    ],
)
def test_ctrl_c_ends_the_command_even_where_python_hides_it(body):
    code = (
        "import signal, time\nfrom ital_jax.cli._interrupt import quiet_interrupt\n"
        "signal.signal(signal.SIGINT, signal.SIG_DFL)\npress = lambda: signal.raise_signal(signal.SIGINT)\n"
        f"with quiet_interrupt():\n    {body}"
    )
    result = subprocess.run([sys.executable, "-uc", code], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (130, "", "ital: interrupted\n")
