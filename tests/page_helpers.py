"""Small pools, and the labelling page over them with a model that compiles nearly nothing."""

import threading
from contextlib import contextmanager

import numpy as np
import pandas as pd

from ital_jax import Learner, files, models, page


class Centroids(models.Model):
    """Each class is the mean of its rows, and a number is the mean of the labels."""

    tasks = ("classification", "regression", "multilabel")
    criterion = "random"

    def fit(self, key, answers):
        x, y = map(np.asarray, answers.relevant())
        if y.dtype.kind == "f" or y.ndim == 2:
            return None, y
        return np.stack([x[y == code].mean(0) if code in y else x[0] + 1e3 for code in range(y.max() + 1)]), y

    def log_probs(self, state, x):
        centres, y = state
        if centres is None:
            return np.tile(np.log((y.sum(0) + 0.5) / (len(y) + 1)), (len(x), 1))
        logits = -np.linalg.norm(np.asarray(x)[:, None] - centres, axis=2) * 3
        return logits - np.logaddexp.reduce(logits, 1, keepdims=True)

    def moments(self, state, x):
        return np.tile([state[1].mean(), state[1].var() + 1], (len(x), 1))

    def mean(self, state, x):
        return self.moments(state, x)[:, 0]


def write_table(path, rows=60, labelled=0):
    """Even rows are small, and odd rows are large."""
    odd, noise = np.arange(rows) % 2, np.random.default_rng(0).normal(size=(2, rows))
    table = pd.DataFrame({"mass": (10 + 8 * odd + noise[0]).round(3), "length": (5 + 6 * odd + noise[1]).round(3)})
    table["label"] = pd.Series(np.where(odd, "large", "small")[:labelled])
    table.to_csv(path, index=False)
    return path


def read(pool, **options):
    """The pool, and its journal."""
    options = {"text_model": "none", **options} if files.is_table(pool) else options
    data, given = files.read_pool(pool, **options)
    return data, files.Journal(pool, "label", data, given)


def stored(pool, **options):
    """What a command would find on disk."""
    return {(entry.row, entry.who): entry.label for entry in read(pool, **options)[1].entries}


def open_worker(pool, kinds=None, model=None, **settings):
    data, journal = read(pool, kinds=kinds)
    learner = Learner(data.points, schema=data.schema, model=model or Centroids(), **settings)
    learner.tell(*([entry[part] for entry in journal.entries] for part in range(3)))
    learner.audit_plan = journal.audit
    return page.Worker(page.Session(pool, "label", learner, data, journal), learner)


@contextmanager
def served(pool, **settings):
    """The address of the page."""
    with page.serving() as site:
        site.worker = open_worker(pool, **settings)
        thread = threading.Thread(target=site.worker.run, daemon=True)
        thread.start()
        try:
            yield site.address
        finally:
            site.worker.stop()
            thread.join()
