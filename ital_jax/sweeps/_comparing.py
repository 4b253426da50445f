"""Learners side by side, in this process."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import pandas as pd

from ital_jax import datasets
from ital_jax._checks import check_count
from ital_jax.learner import Learner
from ital_jax.simulation import simulate


def compare(
    data: str | Callable[[int], datasets.Task],
    entries: Iterable[str] | Mapping[str, Mapping[str, Any]],
    *,
    calls: int = 40,
    seeds: int = 3,
    batch: int = 1,
    start: bool = False,
    **shared: Any,
) -> pd.DataFrame:
    """The learning curves of several learners on the same tasks, as `report.table` and `report.plot` take them.

    Unlike `run`, it takes your own criteria, models and data, and stores nothing.

    Args:
        data: One of `datasets.TASKS`, or a function from a seed to a task.
        entries: Names of criteria; or for each name, arguments of `Learner`.
        calls: The budget of oracle calls, the initial ones included.
        seeds: How many seeds, counting from 0.
        batch: Rows asked for in each round.
        start: Whether every learner starts with the answers of the task's `initial` rows.
        **shared: Arguments of `Learner` for all the entries.
    """
    check_count("seeds", seeds)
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
