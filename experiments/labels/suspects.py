"""Labels to look at again: with 10% of 400 labels wrong, ours beside cleanlab on a forest's out-of-fold predictions."""

import warnings

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold, cross_val_predict

from experiments.common import publish, spread, stored
from experiments.labels import table_tasks
from ital_jax import Learner

SEEDS, LABELS = range(5), 400


def precisions(name, seed):
    task, random = table_tasks.make(name, seed), np.random.default_rng(seed)
    pool, (classes, y) = task.pool[:LABELS], np.unique(task.answers[:LABELS], return_inverse=True)
    wrong = random.permutation(LABELS) < LABELS // 10
    y = (y + wrong * random.integers(1, len(classes), LABELS)) % len(classes)
    learner, ours = Learner(pool, seed=seed), np.zeros(LABELS)
    learner.tell(range(LABELS), y)
    for suspect in learner.suspects(least=0):
        ours[suspect.row] = suspect.surprise
    forest = RandomForestClassifier(100, max_features=0.33, random_state=seed)
    x, folds = pd.get_dummies(pool).astype(float), KFold(5, shuffle=True, random_state=seed)
    probs = cross_val_predict(forest, x, y, cv=folds, method="predict_proba")
    theirs = [-get_label_quality_scores(y, probs, method=method) for method in ("self_confidence", "normalized_margin")]
    return [float(average_precision_score(wrong, scores)) for scores in (ours, *theirs)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = []
    for name in table_tasks.HELD_OUT_CLASSES:
        ours, *theirs = np.transpose([stored(precisions, name, seed) for seed in SEEDS])
        rows.append({"table": name, "ours": spread(ours), "cleanlab": spread(max(theirs, key=np.mean))})
    note = (
        f"Average precision, ± its standard error over {len(SEEDS)} seeds. cleanlab has the better of its two scores."
    )
    publish("suspects", rows, note)
