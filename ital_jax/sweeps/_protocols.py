"""From settings to a learner that is ready to be simulated."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ital_jax import datasets, gp, models, nets
from ital_jax._checks import check_count, check_name
from ital_jax.learner import Learner, criteria
from ital_jax.sweeps._settings import Settings


class Rules(NamedTuple):
    """The thesis's setting for one data set."""

    model: models.Model
    target_size: int = 100


def _thesis_gp(components: int) -> models.Model:
    """Table 4.1's λ = 5 is read as the kernel's variance. The length scale is the pool's median distance."""
    return models.GaussianProcess(gp.rbf(1.0, 5.0), learn=False, components=components, criterion="ial")


THESIS = {
    "digits": Rules(models.Network(nets.MLP)),
    "mnist": Rules(models.Network(nets.mnist_cnn)),
    "usps": Rules(_thesis_gp(7), target_size=5),
    "usps-clean": Rules(_thesis_gp(7), target_size=5),
    "usps-zero": Rules(_thesis_gp(5), target_size=15),
}


def set_up(settings: Settings, criterion: str | None, seed: int) -> tuple[Learner, datasets.Task]:
    check_name("data", settings.data, datasets.TASKS)
    rules = THESIS[settings.data.split("+")[0]] if settings.protocol == "thesis" else None
    task = datasets.task(settings.data, seed, target_size=rules.target_size if rules else 100)
    if settings.test_size is not None:
        rows = np.random.default_rng(seed).permutation(len(task.y_test))[: settings.test_size]
        task = task._replace(x_test=task.x_test[rows], y_test=task.y_test[rows])
    model = settings.model or (rules.model if rules else None)
    learner = Learner(task.pool, task.target, model=model, criterion=criterion, seed=seed)
    if rules:
        learner.tell(task.initial, [task.answers[row] for row in task.initial])
    return learner, task


def complete(settings: Settings) -> Settings:
    """The settings with their criteria filled in, or a `ValueError` if they cannot be run."""
    check_name("protocol", settings.protocol, ("best", "thesis"))
    for name in ("calls", "seeds", "batch", "every", *(["test_size"] if settings.test_size is not None else [])):
        check_count(name.replace("_", " "), getattr(settings, name))
    learner, _ = set_up(settings, None, settings.first_seed)
    check_count("calls", settings.calls, max(len(learner.answers), 1), len(learner))
    for criterion in settings.criteria:
        check_name("criterion", criterion, criteria(learner.model))
    return replace(settings, criteria=tuple(dict.fromkeys(settings.criteria or (str(learner.criterion), "random"))))
