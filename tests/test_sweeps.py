import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pandas as pd
import pytest

from ital_jax import Learner, datasets, report, simulate, sweeps
from ital_jax.sweeps import _protocols, _running, _store

RUN = ["run", "--protocol", "thesis", "--criterion", "bald", "--calls", "12", "--seeds", "2"]
SETTINGS = sweeps.Settings(criteria=("random",), calls=2, seeds=1, batch=1)


def test_a_killed_sweep_resumes_and_ends_with_the_same_curves(ital, tmp_path, command_environment):
    command = [sys.executable, "-m", "ital_jax", *RUN, "--out", "killed"]
    process = subprocess.Popen(command, cwd=tmp_path, env=command_environment, start_new_session=True)
    path = tmp_path / "killed" / "runs" / "bald-0.json"
    while process.poll() is None and len(_store.read_run(path)["rows"]) < 8:
        time.sleep(0.005)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert ital("report", "killed").returncode == 0
    assert 8 - 3 <= len(pd.read_csv(tmp_path / "killed" / "curves.csv")) < 2 * 9
    assert [ital(*RUN, "--out", out).returncode for out in ("killed", "whole")] == [0, 0]
    assert (tmp_path / "killed" / "curves.csv").read_text() == (tmp_path / "whole" / "curves.csv").read_text()
    run = json.loads(path.read_text())
    answers = datasets.task("digits", 0).answers
    assert run["labels"] == [answers[row] if answers[row] in (3, 5, 8, 9) else None for row in run["rows"]]
    assert (run["version"], run["settings"]["calls"], "jax" in run["libraries"][0]) == (1, 12, True)


def test_workers_share_the_runs(tmp_path):
    curves = sweeps.run(replace(SETTINGS, model="gp", protocol="thesis", seeds=3, calls=4), tmp_path, workers=2)
    assert curves[["seed", "calls"]].values.tolist() == [[0, 4], [1, 4], [2, 4]]


def test_other_results_are_refused_and_kept(tmp_path):
    _store.claim(tmp_path / "ours", SETTINGS)
    with pytest.raises(ValueError, match="calls 2, not 3"):
        sweeps.run(replace(SETTINGS, calls=3), tmp_path / "ours")
    assert sweeps.read_settings(tmp_path / "ours") == SETTINGS
    (tmp_path / "curves.csv").write_text("mine")
    with pytest.raises(ValueError, match="already holds curves.csv"):
        sweeps.run(SETTINGS, tmp_path)
    assert (tmp_path / "curves.csv").read_text() == "mine"


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "settings.json").write_text('{"format": "ital sweep", "version": 2}')
    with pytest.raises(ValueError, match="format version 2"):
        sweeps.read_curves(tmp_path)


def test_format_version_1_opens(tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "settings.json").write_text(
        '{"format": "ital sweep", "version": 1, "settings": {"data": "digits", "protocol": "best", "model": null, '
        '"criteria": ["dial"], "calls": 40, "seeds": 3, "first_seed": 0, "batch": 1, "every": 1, "test_size": null, '
        '"candidates": null, "samples": null, "temperature": null}}'
    )
    (tmp_path / "runs" / "dial-1.json").write_text(
        '{"format": "ital run", "version": 1, "rows": [7], "labels": [3], "libraries": [], '
        '"curve": [[1, 0.25, 9.5, 1]]}'
    )
    assert sweeps.read_curves(tmp_path).values.tolist() == [["dial", 1, 1, 0.25, 9.5, 1]]


def test_an_unfinished_seed_does_not_shorten_the_report():
    points = [["dial", 0, 1, 0.2, 1, 1], ["dial", 0, 2, 0.9, 1, 2], ["dial", 1, 1, 0.4, 1, 1]]
    row = report.table(pd.DataFrame(points, columns=_store.COLUMNS), [0.8]).iloc[0]
    assert (row["seeds"], row["calls to 80%"][:2], row["accuracy"]) == ("2 (1 unfinished)", "2 ", "90.0% at 2")


def test_progress_counts_each_call_of_a_sweep_in_this_process(tmp_path):
    seen = []
    sweeps.run(replace(SETTINGS, seeds=2), tmp_path, lambda *counts: seen.append(counts))
    assert seen == [(done, 4) for done in range(5)]


def test_a_run_that_other_code_added_is_refused(tmp_path):
    _store.claim(tmp_path, SETTINGS)
    assert sweeps.made_by_this_code(tmp_path)
    (tmp_path / "runs" / "random-0.json").write_text('{"format": "ital run", "version": 1, "rows": [7], "curve": []}')
    with pytest.raises(ValueError, match="made by other code"):
        sweeps.run(SETTINGS, tmp_path)


def test_a_queued_job_refuses_a_sweep_that_other_code_began(tmp_path, monkeypatch):
    _store.claim(tmp_path, SETTINGS)
    monkeypatch.setattr(_store, "code_digest", lambda: "edited")
    with pytest.raises(ValueError, match="made by other code"):
        _running.work(SETTINGS, tmp_path, SETTINGS.runs())


def test_the_digest_follows_the_source_but_not_its_place_or_line_endings(tmp_path):
    for name, source in {"unix": b"x = 1\n", "windows": b"x = 1\r\n", "edited": b"x = 2\n"}.items():
        (tmp_path / name / "deep").mkdir(parents=True)
        (tmp_path / name / "deep" / "a.py").write_bytes(source)
    unix, windows, edited = (sweeps.code_digest(tmp_path / name) for name in ("unix", "windows", "edited"))
    assert unix == windows != edited


def test_every_task_has_the_thesis_rules():
    assert set(sweeps.THESIS) == set(datasets.TASKS)


def test_compare_gives_each_entry_the_curve_of_its_own_simulation():
    entries = {"gp": {"criterion": "bald"}, "chance": {"criterion": "random"}}
    curves = sweeps.compare("digits", entries, calls=7, seeds=2, start=True, model="gp")
    task = datasets.task("digits", 1)
    learner = Learner(task.pool, task.target, model="gp", criterion="bald", seed=1)
    learner.tell(task.initial, [task.answers[row] for row in task.initial])
    alone = simulate(learner, task.answers, task.x_test, task.y_test, 7)
    assert curves.query("criterion == 'gp' and seed == 1")["log_loss"].tolist() == alone["log_loss"].tolist()
    assert len(curves) == 2 * 2 * 4


@pytest.mark.parametrize("protocol", ["best", "thesis"])
def test_only_the_thesis_protocol_trains_on_the_images_as_they_are(protocol, monkeypatch):
    task = datasets.task("digits")
    larger = {name: getattr(task, name).repeat(2, 1).repeat(2, 2) for name in ("pool", "target")}
    monkeypatch.setattr(datasets, "task", lambda *_, **__: task._replace(**larger))
    model = _protocols.set_up(sweeps.Settings(model="cnn", protocol=protocol), None, 0)[0].model
    assert (model.augment is None) == (not model.avoids_junk) == (protocol == "thesis")
