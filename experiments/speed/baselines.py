"""The baselines beside the libraries that have them, on 64 features, 10 classes, 100 labels and batches of 10.

Where a rule has no randomness, the picks are also compared. The peers get the embeddings and the probabilities ready
made, as we do.
"""

import warnings
from unittest import mock

import jax
import numpy as np
import torch
from activeft.acquisition_functions.itl import ITL
from activeft.acquisition_functions.vtl import VTL
from bmdal_reg.bmdal.algorithms import select_batch
from bmdal_reg.bmdal.feature_data import TensorFeatureData
from skactiveml import pool as strategies
from skactiveml.base import SkactivemlClassifier

from experiments.common import machine, publish, race
from ital_jax import baselines

BATCH, LABELS, KEY = 10, 100, jax.random.key(0)
MOST_SQUARED = 10_000  # Beyond this many rows, a matrix of all pairs does not fit in memory.


class Given(SkactivemlClassifier):
    """A classifier whose probabilities are known already."""

    def __init__(self, probs=None):
        super().__init__(classes=range(10))
        self.probs = probs

    def fit(self, X, y, sample_weight=None):
        return self

    def predict_proba(self, X):
        return self.probs


def bmdal(method, pool, labelled, **options):
    data = {"train": TensorFeatureData(torch.tensor(labelled)), "pool": TensorFeatureData(torch.tensor(pool))}
    transforms = [("train", [1.0, 1.0])] if method == "bait" else []
    with mock.patch.object(np, "Inf", np.inf, create=True):  # bmdal-reg uses a name that NumPy 2 dropped.
        return select_batch(BATCH, [None], data, None, "linear", transforms, method, verbosity=0, **options)[0]


def activeft(rule, pool, target):
    """It picks within parts of 1,000 rows, and then among those picks; a pool of 2,000 is one part here."""
    chooser = rule(torch.tensor(target), noise_std=1.0, mini_batch_size=2000 if len(pool) == 2000 else 1000)
    return chooser.select(BATCH, None, torch.tensor(pool))[0]


def rows(size):
    random = np.random.default_rng(0)
    x = (
        np.float32(
            random.normal(size=(30, 64))[random.integers(30, size=size + 200)] + random.normal(size=(size + 200, 64))
        )
        / 8
    )
    pool, labelled, target = x[:size], x[size:-100], x[-100:]
    probs = random.dirichlet(np.ones(10), size).astype(np.float32)
    both, y = x[:-100], np.r_[np.full(size, np.nan), np.zeros(LABELS)]
    ours, on_device = baselines, jax.device_put((pool, probs, both))
    points = on_device[0]

    def query(strategy, *classifier, **options):
        return lambda: strategy.query(both, y, *classifier, batch_size=BATCH, **options)

    margin, covered = strategies.UncertaintySampling("margin_sampling"), points[:2000]
    herding = strategies.MaxHerding(False, metric_dict={"gamma": 1.0})
    cases = {
        "margin": (
            jax.jit(lambda probs: jax.lax.top_k(ours.margin(probs), BATCH)[1]),
            (on_device[1],),
            "scikit-activeml",
            query(margin, Given(probs), fit_clf=False),
        ),
        "BADGE": (
            ours.badge,
            (KEY, *on_device[:2], BATCH),
            "scikit-activeml",
            query(strategies.Badge(), Given(probs), fit_clf=False),
        ),
        "TypiClust": (
            ours.typiclust,
            (KEY, points, labelled, BATCH),
            "scikit-activeml",
            query(strategies.TypiClust(k=20)),
        ),
        "MaxHerding": (
            lambda: ours.herding(points, covered, labelled, BATCH, width=1.0),
            (),
            "scikit-activeml",
            query(herding),
        ),
        "LCMD": (ours.lcmd, (points, labelled, BATCH), "bmdal-reg", lambda: bmdal("lcmd", pool, labelled)),
        "BAIT": (
            ours.bait,
            (points, on_device[2], labelled, BATCH),
            "bmdal-reg",
            lambda: bmdal("bait", pool, labelled, sel_with_train=False, bait_sigma=1.0, overselection_factor=2.0),
        ),
        "ITL": (ours.itl, (points, target, pool[:0], BATCH), "activeft", lambda: activeft(ITL, pool, target)),
        "VTL": (ours.vtl, (points, target, pool[:0], BATCH), "activeft", lambda: activeft(VTL, pool, target)),
    }
    for name, (function, arguments, library, theirs) in cases.items():
        if name == "MaxHerding" and size > MOST_SQUARED:
            continue
        picks = []
        row = race(
            f"{name}, {size:,}",
            lambda f=function, a=arguments: f(*a),
            library,
            lambda t=theirs, p=picks: p.append(t()),
            repeats=1,
        )
        shared = len(set(np.asarray(function(*arguments)).tolist()) & set(np.asarray(picks[0]).tolist()))
        yield row | {"same picks": "" if name in ("BADGE", "TypiClust") else f"{shared} of {BATCH}"}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    publish("speed_baselines", [*rows(2000), *rows(100_000)], machine())
