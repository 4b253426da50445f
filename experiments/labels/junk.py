"""What `WithRelevance` gives the thesis's models. Each setting runs without it, as in the thesis, and with it."""

import sys
import warnings
from dataclasses import replace

import numpy as np

from experiments.common import publish, spread, stored
from ital_jax import Learner, datasets, models, simulate, sweeps

# The data, the model, the criteria, the batch, the calls and the seeds.
SETTINGS = {
    "CIFAR-10 stand-in": ("cifar10-subset-half", "resnet-frozen", ("bald", "epig", "dial"), 16, 306, 4),
    "USPS, clean": ("usps-clean", sweeps.THESIS["usps"].model, ("ual", "ial"), 1, 50, 10),
    "USPS, all digits": ("usps", sweeps.THESIS["usps"].model, ("ual", "ial"), 1, 50, 10),
}


def run(setting, criterion, avoids_junk, seed):
    """The share of the picks that are relevant, and the accuracy: its mean over the curve, and at the end."""
    data, model, _, batch, calls, _ = SETTINGS[setting]
    task = datasets.task(data, seed, target_size=sweeps.THESIS[data].target_size)
    model = replace(models.resolve(model), avoids_junk=avoids_junk)
    learner = Learner(task.pool, task.target, model=model, criterion=criterion, joint=False, seed=seed)
    learner.tell(task.initial, [task.answers[row] for row in task.initial])
    curve = simulate(learner, task.answers, task.x_test, task.y_test, calls, batch=batch)
    relevant = (curve["relevant"].iloc[-1] - len(task.initial)) / (calls - len(task.initial))
    return [float(100 * value) for value in (relevant, curve["accuracy"].mean(), curve["accuracy"].iloc[-1])]


def rows(setting):
    _, _, criteria, _, calls, seeds = SETTINGS[setting]
    for criterion, avoids_junk in [("random", False), *((name, on) for name in criteria for on in (False, True))]:
        found = np.array([stored(run, setting, criterion, avoids_junk, seed) for seed in range(seeds)])
        names = "% relevant", "mean % right", "% right at the end"
        row = {"setting": f"{setting}, {calls} calls, {seeds} seeds" * (criterion == "random"), "criterion": criterion}
        row |= {"relevance": "yes" if avoids_junk else "no"}
        yield row | {name: spread(values, 1) for name, values in zip(names, found.T, strict=True)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = [row for setting in sys.argv[1:] or SETTINGS for row in rows(setting)]
    publish("junk", table, "Mean ± standard error over the seeds. The mean accuracy is that over the whole curve.")
