"""The default `Learner` beside a forest of 100 trees with margin sampling."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from experiments.common import machine, publish, race
from experiments.labels.table_peer_picks import smallest_margins
from experiments.labels.table_tasks import SCHEDULE
from ital_jax import Learner


def table(rows, columns, classes=3, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns)).astype(np.float32)
    return x, (np.tanh(x[:, :3]) @ random.normal(size=(3, classes)) + random.normal(size=(rows, classes)) / 4).argmax(1)


def forest_picks(x, y, rows, count):
    probs = RandomForestClassifier(100, random_state=0).fit(x[rows], y[rows]).predict_proba(x)
    free = np.setdiff1d(np.arange(len(x)), rows)
    return free[smallest_margins(probs[free], count)]


def warm_round(size):
    (x, y), rows = table(size, 20), np.arange(200)
    learner = Learner(x)
    learner.tell(rows, y[rows])

    def ours():
        learner.forget(list(learner.answers)[-10:])
        learner.tell(fresh := np.random.default_rng().choice(np.arange(200, size), 10), y[fresh])
        return learner.ask(10)

    return race(f"a round at 200 labels, pool of {size:,}", ours, "forest", lambda: forest_picks(x, y, rows, 10))


def whole_run():
    shapes = iter(range(100))

    def ours():
        x, y = table(3000 + next(shapes), 12 + next(shapes))
        learner = Learner(x)
        for calls in SCHEDULE:
            learner.tell(rows := learner.ask(calls - len(learner.answers)), y[rows])

    def theirs():
        (x, y), rows = table(3000, 16), np.arange(SCHEDULE[0])
        for calls in SCHEDULE[1:]:
            rows = np.append(rows, forest_picks(x, y, rows, calls - len(rows)))

    return race("400 labels on a table of a new shape", ours, "forest", theirs)


if __name__ == "__main__":
    publish("speed_learner", [warm_round(3000), warm_round(100_000), whole_run()], machine())
