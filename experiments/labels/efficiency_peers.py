"""scikit-activeml's strategies on the label-efficiency tasks. Needs the `bench` extra.

Strategies that need a classifier use logistic regression, are told the classes in advance, and pick at random until
they have seen two. Those that need only distances count an irrelevant row as covered. Three classifiers score each.
"""

import warnings

import numpy as np
import sklearn
from skactiveml import pool as strategies
from skactiveml.classifier import SklearnClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import euclidean_distances
from sklearn.svm import SVC

from experiments.labels.efficiency_tasks import CALLS, make
from ital_jax import IRRELEVANT

STRATEGIES = {
    "random": strategies.RandomSampling,
    "margin": lambda **options: strategies.UncertaintySampling("margin_sampling", **options),
    "core-set": strategies.CoreSet,
    "BADGE": strategies.Badge,
    "Falcun": strategies.Falcun,
    "TypiClust": strategies.TypiClust,
    "MaxHerding": lambda **options: strategies.MaxHerding(metric_dict={"gamma": 1.0}, **options),
}


def logistic():
    return LogisticRegression(C=100, tol=1e-3)


def picks(name, x, labels, seed):
    strategy, y = STRATEGIES[name](random_state=seed), np.full(len(x), np.nan)
    if name in ("random", "core-set", "MaxHerding"):  # They ignore the labels, and a batch is their greedy sequence.
        return strategy.query(x, y, batch_size=CALLS)
    rows, random, classes = [], np.random.default_rng(seed), np.unique(labels[labels >= 0])
    for _ in range(CALLS):
        if name == "TypiClust":
            (row,) = strategy.query(x, y)
        else:
            known = [row for row in rows if labels[row] >= 0]
            free = np.setdiff1d(np.arange(len(x)), rows)
            order = np.concatenate([known, free]).astype(int)
            classifier = SklearnClassifier(logistic(), classes=classes, random_state=seed)
            row = (
                order[strategy.query(x[order], y[order], classifier)[0]]
                if len(set(labels[known])) > 1
                else random.choice(free)
            )
        rows.append(row)
        y[row] = labels[row]
    return np.array(rows)


def curves(x, labels, x_test, y_test):
    """Each classifier's accuracy after each of these answers."""
    among, across = euclidean_distances(x, squared=True), euclidean_distances(x_test, x, squared=True)
    # Coordinates in the span of the picks leave logistic regression as it is, and make it quicker.
    basis = np.linalg.qr(x.T)[0]
    x, x_test, points = x @ basis, x_test @ basis, [[0.0] * 3]
    for count in range(1, len(x) + 1):
        known = np.flatnonzero(labels[:count] >= 0)
        if labels[count - 1] < 0:
            points.append(points[-1])
            continue
        y = labels[known]
        guesses = [y[across[:, known].argmin(1)]] * 3
        if len(set(y)) > 1:
            svm = SVC(C=10, kernel="precomputed").fit(np.exp(-among[np.ix_(known, known)]), y)
            guesses[:2] = logistic().fit(x[known], y).predict(x_test), svm.predict(np.exp(-across[:, known]))
        points.append([float(np.mean(guess == y_test)) for guess in guesses])
    return dict(zip(("logistic regression", "SVM", "nearest neighbour"), np.array(points[1:]).T.tolist(), strict=True))


def peers(name, dirty, filtered, seed, names=tuple(STRATEGIES)):
    """The curve of every strategy and classifier. A filtered pool is the fifth of it nearest to the target."""
    task = make(name, dirty, seed)
    centre, scale = task.pool.mean(0), np.sqrt(task.pool.var(0).sum())
    x, target, x_test = (np.float64(part - centre) / scale for part in (task.pool, task.target, task.x_test))
    labels = np.array([-1 if answer is IRRELEVANT else answer for answer in task.answers])
    if filtered:
        nearest = np.argsort(euclidean_distances(x, target).min(1))[: len(x) // 5]
        x, labels = x[nearest], labels[nearest]
    results = {}
    with (
        warnings.catch_warnings(action="ignore"),
        sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        for strategy in names:
            rows = picks(strategy, np.float32(x), labels, seed)
            results |= {
                f"{strategy}, {key}": curve for key, curve in curves(x[rows], labels[rows], x_test, task.y_test).items()
            }
    return results
