"""Finding a rare class: labels to 95% recall, beside ASReview's default on reviews and greedy extra trees on tables.

Each run starts from one row of each kind. Both sides take batches of 5, or of a twentieth of their labels if that is
more. With names, as in `python -m experiments.labels.finding adhd`, it only runs those.
"""

import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier

from experiments.common import publish, stored
from experiments.labels import table_tasks
from ital_jax import Learner

SEEDS = range(3)
REVIEWS = {"held out": ["bannach_brown", "kitchenham", "opioids"], "tuning": ["adhd", "triptans"]}
TABLES = ["hypothyroid", "magic", "spambase"]


def task(name, seed):
    """The pool, and whether each row is to be found."""
    if name in TABLES:
        pool, answers = table_tasks.make(name, seed, "rare")[:2]
        return pool, answers == pd.Series(answers).value_counts().idxmin()
    table = pd.read_csv(Path(os.environ["ITAL_DATA"]) / "screening" / f"{name}.csv.gz")
    return table[["title", "abstract"]], (table["label"] == "include").to_numpy()


def search(ask, wanted, seed):
    """The rows in the order in which they were labelled, until 95% of the class is found."""
    random = np.random.default_rng(seed)
    rows = [random.choice(np.flatnonzero(wanted)), random.choice(np.flatnonzero(~wanted))]
    while wanted[rows].sum() < 0.95 * wanted.sum():
        rows += list(ask(rows, max(5, len(rows) // 20)))
    return [int(row) for row in rows]


def greedy(scores, rows, n):
    scores[rows] = -np.inf
    return np.argsort(-scores, kind="stable")[:n]


def our_search(name, seed):
    pool, wanted = task(name, seed)
    learner = Learner(pool, find=True, seed=seed)

    def ask(rows, n):
        learner.tell(rows, wanted[rows])
        return learner.ask(n)

    return search(ask, wanted, seed)


def peer_search(name, seed):
    pool, wanted = task(name, seed)
    if name in TABLES:
        x = pd.get_dummies(pool).astype(float).to_numpy()
        forest = ExtraTreesClassifier(100, random_state=seed, class_weight="balanced")
        return search(
            lambda rows, n: greedy(forest.fit(x[rows], wanted[rows]).predict_proba(x)[:, 1], rows, n), wanted, seed
        )
    from asreview.models.balancers import Balanced
    from asreview.models.classifiers import SVM
    from asreview.models.feature_extractors import Tfidf
    from asreview.models.models import get_ai_config

    config = get_ai_config("elas_u4")["value"]
    x, y = Tfidf(**config.feature_extractor_param).fit_transform(pool.fillna("")).tocsr(), wanted.astype(int)

    def ask(rows, n):
        weights = Balanced(**config.balancer_param).compute_sample_weight(y[rows])
        return greedy(SVM(**config.classifier_param).fit(x[rows], y[rows], weights).decision_function(x), rows, n)

    return search(ask, wanted, seed)


def figures(function, name):
    """For each seed: the labels to 95% recall, and the mean labels to find each of those rows."""
    for seed in SEEDS:
        wanted = task(name, seed)[1]
        places = 1 + np.flatnonzero(wanted[stored(function, name, seed)])[: int(np.ceil(0.95 * wanted.sum()))]
        yield places[-1], places.mean()


def compare(names, group="all"):
    savings = []
    for name in names:
        ours, theirs = (np.array(list(figures(function, name))) for function in (our_search, peer_search))
        savings.append(theirs.mean(0) / ours.mean(0))
        wanted = task(name, 0)[1]
        yield {
            "task": f"{name} ({wanted.sum()} of {len(wanted):,})",
            "ours to 95%": f"{ours[:, 0].mean():.0f} ({ours[:, 0].min():.0f} to {ours[:, 0].max():.0f})",
            "peer to 95%": f"{theirs[:, 0].mean():.0f} ({theirs[:, 0].min():.0f} to {theirs[:, 0].max():.0f})",
            "saving": f"{savings[-1][0]:.2f}x",
            "mean labels to a find, ours / peer": f"{ours[:, 1].mean():.0f} / {theirs[:, 1].mean():.0f}",
        }
    overall = np.exp(np.log(savings).mean(0))
    yield {
        "task": f"**{group}**",
        "saving": f"**{overall[0]:.2f}x**",
        "mean labels to a find, ours / peer": f"**{overall[1]:.2f}x**",
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:]:
        print(next(compare([name])), flush=True)
    if not sys.argv[1:]:
        note = f"Means over {len(SEEDS)} seeds, with their range. Bold figures are geometric means of the savings."
        publish("finding_reviews", [row for group, names in REVIEWS.items() for row in compare(names, group)], note)
        publish("finding_tables", list(compare(TABLES)), note)
