"""What decides DIAL's lead over BALD and EPIG: shared masks, the temperature, the samples, the target's size.

It uses seeds that no other result does, and on MNIST held-out training images in place of the test set.
"""

from dataclasses import replace

import jax.numpy as jnp
import pandas as pd
import typer

from experiments.common import publish, spread, stored
from ital_jax import Learner, datasets, models, scores, simulate

SETTINGS = {"digits": ("mlp", 20, 24), "mnist+fashion": ("cnn", 3, 30)}  # model, seeds, calls
VARIANTS = {
    "defaults": {},
    "masks not shared": {"shared": False},
    "temperature 5": {"temperature": 5.0},
    "20 samples": {"draws": 20},
    "10 target points": {"target_size": 10},
}


def accuracy(data, criterion, seed, shared=True, target_size=100, **options):
    """The mean accuracy at every fifth call."""
    task, (name, _, calls) = datasets.task(data, seed), SETTINGS[data]
    if data != "digits":
        mnist = datasets.load("mnist")
        task = task._replace(x_test=mnist.x_train[-2000:], y_test=mnist.y_train[-2000:])

    def unshared(pool, target):
        return getattr(scores, criterion)(pool, jnp.roll(target, 1, 0))

    model = replace(models.NAMED[name](), avoids_junk=False, augment=None, **options)
    learner = Learner(
        task.pool, task.target[:target_size], model=model, criterion=criterion if shared else unshared, seed=seed
    )
    learner.tell(task.initial, [task.answers[row] for row in task.initial])
    curve = simulate(learner, task.answers, task.x_test, task.y_test, calls, measure=lambda calls: calls % 5 == 0)
    return 100 * float(curve["accuracy"][1:].mean())


def main(data: str = "digits"):
    _, seeds, calls = SETTINGS[data]
    rows = []
    for variant, options in VARIANTS.items():
        criteria = ["dial", "epig"] + ([] if {"shared", "target_size"} & set(options) else ["bald"])
        runs = pd.DataFrame(
            {c: [stored(accuracy, data, c, 100 + seed, **options) for seed in range(seeds)] for c in criteria}
        )
        rows.append(
            {"variant": variant}
            | {c: spread(runs[c], 1) for c in runs}
            | {"dial − epig": spread(runs["dial"] - runs["epig"], 1)}
        )
    note = f"{data}: accuracy in %, averaged over the first {calls} calls; mean ± s.e. over {seeds} paired seeds."
    publish(f"dial_ablation_{data.split('+')[0]}", rows, note)


if __name__ == "__main__":
    typer.run(main)
