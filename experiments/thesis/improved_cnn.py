"""The thesis's CNN on MNIST + Fashion with relevance and with warped training images, and what each of them buys."""

from dataclasses import replace

import pandas as pd

from experiments.common import publish, stored
from ital_jax import Learner, datasets, models, nets, report, simulate

SEEDS, CALLS = 3, 75
LONGER = {("dial", True, True): 120}  # This setting runs on until it has passed 95%.
# The criterion, whether picks avoid junk, and whether training images are warped.
SETTINGS = [
    ("dial", True, False),
    ("dial", False, True),
    *((criterion, True, True) for criterion in ("dial", "epig", "bald")),
    ("random", False, True),
]


def cnn_curve(criterion, avoids_junk, warps, seed):
    task = datasets.task("mnist+fashion", seed)
    model = replace(models.resolve("cnn"), avoids_junk=avoids_junk, augment=nets.warp if warps else None)
    learner = Learner(task.pool, task.target, model=model, criterion=criterion, seed=seed)
    learner.tell(task.initial, [task.answers[row] for row in task.initial])
    budget = LONGER.get((criterion, avoids_junk, warps), CALLS)
    curve = simulate(learner, task.answers, task.x_test, task.y_test, budget, measure=lambda calls: calls % 5 == 0)
    return curve.assign(criterion=criterion, seed=seed).to_dict("list")


def row(criterion, avoids_junk, warps):
    curves = pd.concat(pd.DataFrame(stored(cnn_curve, criterion, avoids_junk, warps, seed)) for seed in range(SEEDS))
    parts = " and ".join(["relevance"] * avoids_junk + ["warp"] * warps)
    accuracy = report.table(curves[curves["calls"] <= CALLS], ())["accuracy"]
    return report.table(curves, (0.85, 0.95)).assign(accuracy=accuracy, **{"with": parts})


if __name__ == "__main__":
    note = "Accuracy is measured at every fifth call. Brackets are 95% bootstrap intervals; ± is the deviation."
    publish("improved_cnn", pd.concat(row(*setting) for setting in SETTINGS), note)
