"""Sets of classes: `nlupp_banking`, beside one-versus-rest logistic regression on the same embeddings, by micro F1."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

from experiments.common import publish, stored
from experiments.labels.savings import saving
from experiments.labels.table_tasks import SCHEDULE
from ital_jax import Learner, features

SEEDS, TEST_ROWS = range(2), 600


def task(seed):
    """The texts and their sets. The first rows are the test set."""
    table = pd.read_csv(Path(os.environ["ITAL_DATA"]) / "text" / "nlupp_banking.csv.gz").sample(
        frac=1, random_state=seed
    )
    return table["text"].tolist(), [set(label.split(";")) - {"none"} for label in table["label"]]


def our_sets(seed):
    texts, sets = task(seed)
    learner, curve = Learner(texts[TEST_ROWS:], task="multilabel", seed=seed), []
    for calls in SCHEDULE:
        rows = learner.ask(calls - len(learner.answers))
        learner.tell(rows, [sets[TEST_ROWS + row] for row in rows])
        curve.append(learner.likelihood.measure(learner.posterior, texts[:TEST_ROWS], sets[:TEST_ROWS])["micro_f1"])
    return curve


def peer_sets(picks, seed):
    """Its classes are weighted to balance, which with so few positive labels is worth far more than any choice of C."""
    texts, sets = task(seed)
    x, y = features.sentence_features(texts), MultiLabelBinarizer().fit_transform(sets)
    order, rows, curve = TEST_ROWS + np.random.default_rng(seed).permutation(len(x) - TEST_ROWS), [], []
    for calls in SCHEDULE:
        rows += list(order[~np.isin(order, rows)][: calls - len(rows)])
        logistic = LogisticRegression(C=10, class_weight="balanced", tol=1e-3)
        probs = OneVsRestClassifier(logistic).fit(x[rows], y[rows]).predict_proba(x)
        curve.append(float(f1_score(y[:TEST_ROWS], probs[:TEST_ROWS] > 0.5, average="micro")))
        if picks == "uncertainty":
            order = TEST_ROWS + np.argsort(-(probs * (1 - probs))[TEST_ROWS:].sum(1))
    return curve


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    ours = np.array([stored(our_sets, seed) for seed in SEEDS])
    peers = {picks: np.array([stored(peer_sets, picks, seed) for seed in SEEDS]) for picks in ("random", "uncertainty")}
    rows = [
        {"learner": name}
        | {f"at {calls}": f"{curves[:, SCHEDULE.index(calls)].mean():.3f}" for calls in (50, 100, 200, 400)}
        for name, curves in {"ours": ours, **{f"logistic regression, {picks}": c for picks, c in peers.items()}}.items()
    ]
    result = saving(ours, peers)
    note = (
        f"Micro F1 over {len(SEEDS)} seeds. The saving is {result.factor:.2f}x ({result.low:.2f} to {result.high:.2f})."
    )
    publish("multilabel", rows, note)
