import json
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

from ital_jax import report


def test_run_writes_the_same_results_for_the_same_seed(ital, tmp_path):
    results = [ital("run", "--calls", 8, "--seeds", 2, "--out", out) for out in "ab"]
    assert [result.returncode for result in results] == [0, 0], results[0].stderr
    assert "calls to" in results[0].stdout
    curves = pd.read_csv(tmp_path / "a" / "curves.csv")
    assert list(curves) == ["criterion", "seed", "calls", "accuracy", "log_loss", "relevant"]
    assert len(curves) == 2 * 2 * 8
    assert (tmp_path / "a" / "curves.csv").read_text() == (tmp_path / "b" / "curves.csv").read_text()
    assert (tmp_path / "a" / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads((tmp_path / "a" / "settings.json").read_text())["settings"]["calls"] == 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--data", "mnsit"], "choose from digits, mnist"),
        (["--criterion", "dail"], "choose from random"),
        (["--protocol", "mine"], "choose from best, thesis"),
        (["--calls", 5000], "from 1 to 1000"),
        (["--seeds", 0], "at least 1"),
    ],
)
def test_bad_options_get_one_line(ital, tmp_path, arguments, message):
    result = ital("run", *arguments)
    assert result.returncode == 2
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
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
