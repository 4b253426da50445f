"""Learners side by side, in this process."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import pandas as pd

from ital_jax import datasets
from ital_jax._checks import check_count
from ital_jax.learner import Learner
from ital_jax.simulation import simulate
from ital_jax.sweeps._backtest import Backtest, Entries
from ital_jax.sweeps._splitting import Labelled


def compare(
    data: str | Callable[[int], datasets.Task] | pd.DataFrame,
    entries: Entries | None = None,
    *,
    label: Hashable | None = None,
    calls: int | None = None,
    seeds: int = 3,
    batch: int | None = None,
    start: bool = False,
    **shared: Any,
) -> pd.DataFrame:
    """The learning curves of several learners on the same tasks, as `report.table` and `report.plot` take them.

    Unlike `run`, it takes your own criteria, models and data, and stores nothing.

    Args:
        data: One of `datasets.TASKS`, a function from a seed to a task, or a table for a `Backtest`.
        entries: Names of criteria; or for each name, arguments of `Learner`. By default, the model's own criterion and
            "random", or for a table those of `Backtest`.
        label: The table's column of labels.
        calls: The budget of oracle calls, the initial ones included. By default 40, or for a table up to 200.
        seeds: How many seeds, counting from 0.
        batch: Rows asked for in each round. By default 1, or for a table up to 10.
        start: Whether every learner starts with the answers of the task's `initial` rows.
        **shared: Arguments of `Learner` for all the entries.

    Returns:
        A row for each learner, seed and round.

    Raises:
        ValueError: If an entry cannot be run, or the arguments do not suit the kind of data.
    """
    check_count("seeds", seeds)
    if isinstance(data, pd.DataFrame):
        if start:
            raise ValueError("start= is for tasks that have initial rows, and a table has none")
        options = {name: shared.pop(name) for name in ("target", "task", "find", "schema") if name in shared}
        reading = {name: shared.pop(name) for name in ("kinds", "text_model") if name in shared}
        labelled = Labelled.from_table(data, label, **options, reading=reading)
        for note in labelled.notes():
            warnings.warn(note, stacklevel=2)
        test = Backtest(labelled, entries, calls=calls, batch=batch, seeds=range(seeds), **shared)
        return pd.concat([test.curve(name, seed) for seed in test.seeds for name in test.entries], ignore_index=True)
    if label is not None:
        raise ValueError("label= is for a DataFrame")
    entries = {"default": {}, "random": {"criterion": "random"}} if entries is None else entries
    calls, batch = 40 if calls is None else calls, 1 if batch is None else batch
    make = partial(datasets.task, data) if isinstance(data, str) else data
    arguments = entries if isinstance(entries, Mapping) else {name: {"criterion": name} for name in entries}
    curves = []
    for seed in range(seeds):
        task = make(seed)
        learners = {
            name: Learner(task.pool, task.target, seed=seed, **{**shared, **own}) for name, own in arguments.items()
        }
        for name, learner in learners.items():
            if start:
                learner.tell(task.initial, [task.answers[row] for row in task.initial])
            curve = simulate(learner, task.answers, task.x_test, task.y_test, calls, batch=batch)
            curves.append(curve.assign(criterion=name, seed=seed))
    return pd.concat(curves, ignore_index=True)
