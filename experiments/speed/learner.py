"""The default `Learner` beside margin sampling on a forest of 100 trees, and its memory over 200 tables.

`python -m experiments.speed.learner` races it, and `python -m experiments.speed.learner memory` needs Linux.
"""

import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from experiments.common import machine, publish, race, seconds
from ital_jax import Learner

BATCH = 10


def table(rows, columns, classes, seed=0):
    useful = max(columns // 2, 5)
    return make_classification(rows, columns, n_informative=useful, n_redundant=0, n_classes=classes, random_state=seed)


def forest_picks(x, y, told, jobs):
    forest = RandomForestClassifier(100, n_jobs=jobs, random_state=0).fit(x[told], y[told])
    second, first = np.sort(forest.predict_proba(x), 1)[:, -2:].T
    margins = first - second
    margins[told] = np.inf
    return np.argpartition(margins, BATCH)[:BATCH]


def warm_round(rows, classes):
    """A round takes its answers back afterwards, so that each ends at 200 labels."""
    x, y = table(rows, 20, classes)
    learner, random = Learner(x), np.random.default_rng(0)
    learner.tell(range(200 - BATCH), y[: 200 - BATCH])

    def ours():
        new = random.choice(np.arange(200, 2000), BATCH, replace=False)
        learner.tell(new, y[new])
        learner.ask(BATCH)
        learner.forget(new)

    forests = (partial(forest_picks, x, y, np.arange(200), jobs) for jobs in (1, -1))
    return race(f"a round at 200 labels, {rows:,} × 20, {classes} classes", ours, "a forest", *forests)


def our_run(x, y):
    learner = Learner(x)
    while len(learner.answers) < 400:
        rows = learner.ask(BATCH)
        learner.tell(rows, y[rows])


def forest_run(x, y, jobs):
    told = np.arange(BATCH)
    while len(told) < 400:
        told = np.append(told, forest_picks(x, y, told, jobs))


def new_table(rows, columns, classes):
    """The process has seen tables of other shapes."""
    x, y = table(rows, columns, classes, seed=1)
    ours, theirs = seconds(partial(our_run, x, y)), min(seconds(partial(forest_run, x, y, jobs)) for jobs in (1, -1))
    row = {"work": f"400 labels on a new table, {rows:,} × {columns}, {classes} classes", "against": "a forest"}
    return row | {
        "ours, ms": f"{1e3 * ours:,.0f}",
        "theirs, ms": f"{1e3 * theirs:,.0f}",
        "speed-up": f"{theirs / ours:.1f}x",
    }


def memory():
    """Each table gets 40 labels, a batch and a prediction."""
    random, start, rows = np.random.default_rng(0), time.perf_counter(), []
    for count in range(1, 201):
        size, columns = np.geomspace([100, 5], [5000, 120], 1000)[random.integers(1000, size=2), [0, 1]].astype(int)
        x, y = table(size, columns, random.integers(2, 13), count)
        learner = Learner(x)
        learner.tell(range(40), y[:40])
        learner.ask(BATCH)
        learner.predict(x[: size // 3])
        if count in (1, 10, 25, 50, 100, 200):
            pages, maps = int(Path("/proc/self/statm").read_text().split()[1]), Path("/proc/self/maps").read_text()
            row = {
                "tables": count,
                "memory, GB": f"{pages * 4096 / 1e9:.2f}",
                "memory maps": f"{maps.count(chr(10)):,}",
            }
            rows.append(row | {"seconds": round(time.perf_counter() - start)})
            print(rows[-1], file=sys.stderr)
    publish("speed_memory", rows, machine())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:] == ["memory"]:
        memory()
    else:
        rounds = [warm_round(rows, classes) for rows in (3000, 100_000) for classes in (2, 10)]
        for classes in (2, 10):
            our_run(*table(2500, 12, classes))
        publish("speed_learner", [*rounds, new_table(3000, 17, 2), new_table(3400, 29, 6)], machine())
