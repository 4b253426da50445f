"""The tasks of the label-efficiency benchmark: a pool of 3,000 rows, a target of 100, and up to 1,000 test rows."""

import functools
import os
from pathlib import Path

import numpy as np
import pandas as pd

from ital_jax import IRRELEVANT, datasets, features

CALLS = 60
# The classes in a dirty pool's target.
RELEVANT = {"usps": 4, "satimage": 3, "letter": 5, "clinc150": 10, "cifar10": 4, "fashion": 5}
TUNING, HELD_OUT = ("usps", "satimage", "letter", "clinc150"), ("cifar10", "fashion")


@functools.cache
def rows_and_labels(name):
    if name in ("satimage", "letter"):
        table = pd.read_csv(Path(os.environ["ITAL_DATA"]) / f"{name}.csv")
        x = table.drop(columns="label").to_numpy(np.float32)
        return (x - x.mean(0)) / x.std(0), pd.factorize(table["label"], sort=True)[0]
    data = datasets.load(
        {"clinc150": "clinc150_minilm", "cifar10": "cifar10_subset", "fashion": "fashion_mnist"}.get(name, name)
    )
    if name == "cifar10":
        return features.resnet18_features(data.x_train[:10_000]), data.y_train[:10_000]
    x, y = np.concatenate([data.x_train, data.x_test]), np.concatenate([data.y_train, data.y_test])
    rows = np.flatnonzero(y < 45)[:20_000]
    return np.float32(x[rows].reshape(len(rows), -1)), y[rows]


def make(name, dirty, seed):
    (x, y), random = rows_and_labels(name), np.random.default_rng(seed)
    classes = random.permutation(np.unique(y))[: RELEVANT[name] if dirty else None]
    pool, rest = np.split(random.permutation(len(x)), [3000])
    target, test = np.split(rest[np.isin(y[rest], classes)][:1100], [100])
    answers = [label if label in classes else IRRELEVANT for label in y[pool].tolist()]
    return datasets.Task(x[pool], answers, x[target], x[test], y[test], pool[:0])
