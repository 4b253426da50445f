from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from typer.testing import CliRunner

from ital_jax import IRRELEVANT, cli, report, sweeps


@pytest.fixture
def table():
    x = np.random.default_rng(0).normal(size=(100, 2)).round(3)
    return pd.DataFrame({"x": x[:, 0], "y": x[:, 1], "kind": np.where(x[:, 0] > 0.5, "high", "low")})


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ital_jax.cli._run.cache_compilations", lambda: None)
    return lambda command: CliRunner().invoke(cli.app, command.split(), catch_exceptions=False)


def test_a_file_is_raced_and_a_changed_file_gets_new_results(table, run):
    table.assign(kind=table["kind"][:90]).to_csv("rows.csv", index=False)
    command = "run --data rows.csv --label kind --calls 12 --batch 6 --seeds 1 --seed 3"
    result = run(command)
    assert "10 rows have no label" in result.stderr
    assert "On these rows, the defaults" in result.stdout
    (folder,) = Path("results").iterdir()
    curves = pd.read_csv(folder / "curves.csv")
    assert curves[["criterion", "seed", "calls"]].to_numpy().tolist() == [
        [name, 3, calls] for name in ("default", "random", "forest") for calls in (6, 12)
    ]
    again = run(command)
    assert again.stdout == result.stdout == run(f"report {folder}").stdout
    assert "oracle calls" not in again.stderr
    table.assign(kind=table["kind"][:90], y=-table["y"]).to_csv("rows.csv", index=False)
    with pytest.raises(ValueError, match="other data"):
        run(f"{command} --out {folder}")
    with pytest.raises(ValueError, match="--label is for your own file"):
        run("run --label kind")


def test_an_array_is_searched(table, run):
    np.save("rows.npy", table[["x", "y"]])
    table[["kind"]].to_csv("labels.csv", index_label="row")
    options = "--find high --criterion forest --calls 50 --batch 10 --seeds 1 --out here"
    assert "calls to 95%" in run(f"run --data rows.npy --labels labels.csv --label kind {options}").stdout
    assert pd.read_csv("here/curves.csv")["recall"].iloc[-1] == 1


def test_copies_of_a_test_row_are_not_in_the_pool(table):
    table = pd.concat([table, table], ignore_index=True).assign(id=[f"r{row}" for row in range(200)])
    data = sweeps.Labelled.from_table(table, "kind")
    split = data.split(0)
    assert (len(split.pool), len(split.x_test)) == (140, 60)
    assert split.pool.merge(split.x_test, on=["x", "y"]).empty
    assert split.y_test == table["kind"][split.x_test.index].tolist()
    assert "100 rows are copies" in data.notes()[0]


def test_the_test_rows_are_relevant_and_near_the_target(table):
    answers = {row: IRRELEVANT if row < 20 else label for row, label in enumerate(table["kind"])}
    points = table[["x", "y"]]
    split = sweeps.Labelled(points, answers, target=points[points["y"] > 0.5] + 0.01).split(0)
    assert IRRELEVANT in split.answers
    assert IRRELEVANT not in split.y_test
    assert split.x_test["y"].mean() > 0.5


def test_compare_takes_a_table_of_classes_or_numbers(table):
    entries = {"mine": {"model": LogisticRegression(), "criterion": "margin"}}
    assert sweeps.compare(table, entries, label="kind", calls=20, batch=10, seeds=1)["accuracy"].iloc[-1] > 0.8
    numbers, sizes = table.assign(kind=100 * table["x"]), {"calls": 12, "batch": 6, "seeds": 1}
    curves = sweeps.compare(
        numbers, ["random", "forest"], label="kind", task="regression", model=LinearRegression(), **sizes
    )
    line, forest = curves.groupby("criterion", sort=False)["rmse"].last()
    assert line < forest < numbers["kind"].std()
    assert "RMSE" in report.table(curves)
    with pytest.raises(ValueError, match="label= must name one of the columns x, y, kind"):
        sweeps.compare(table)


@pytest.mark.parametrize(
    ("column", "ours", "theirs", "said"),
    [
        (
            "accuracy",
            [0.7, 0.8, 0.9],
            [0.5, 0.6, 0.7],
            "10 labels against 30, 67% fewer (ahead in 1 of 1 splits, so it",
        ),
        ("accuracy", [0.5, 0.6, 0.7], [0.7, 0.8, 0.9], "(90.0%) in 30 labels, so saved none (ahead in 0 of 1"),
        ("accuracy", [0.5, 0.9, 0.9], [0.9, 0.9, 0.9], "20 labels against 10, so saved none"),
        ("rmse", [np.nan, 3, 2], [9, 5, 4], "RMSE of random picks (4) with 20 labels against 30, 33% fewer"),
    ],
)
def test_the_sentence_on_the_labels_saved(column, ours, theirs, said):
    names = ["default"] * 3 + ["random"] * 3
    curves = pd.DataFrame({"criterion": names, "seed": 0, "calls": [10, 20, 30] * 2, column: ours + theirs})
    assert said in report.saving(curves)
