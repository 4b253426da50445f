"""From settings to a learner that is ready to be simulated."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ital_jax import criteria, datasets, gp, models, nets
from ital_jax._checks import check_count, check_name
from ital_jax.learner import Learner
from ital_jax.sweeps._settings import Settings


class Rules(NamedTuple):
    """The thesis's setting for one data set. `criterion` is the one that the thesis proposes for it."""

    model: models.Model | str
    target_size: int = 100
    batch: int = 1
    criterion: str = "dial"


def _thesis_gp(components: int) -> models.Model:
    """Table 4.1's λ = 5 is read as the kernel's variance. The length scale is the pool's median distance."""
    return models.GaussianProcess(
        gp.rbf(1.0, 5.0), learn=False, components=components, criterion="ial", avoids_junk=False
    )


THESIS = {
    "digits": Rules("mlp"),
    **dict.fromkeys(("mnist", "mnist+fashion"), Rules("cnn")),
    **dict.fromkeys(
        ("emnist", "emnist+fashion", "emnist-subset", "emnist-subset+fashion"), Rules(models.Network(nets.emnist_cnn))
    ),
    **dict.fromkeys(("cifar10", "cifar10+svhn", "cifar10-subset", "cifar10-subset-half"), Rules("resnet", batch=16)),
    "usps": Rules(_thesis_gp(7), target_size=5, criterion="ial"),
    "usps-clean": Rules(_thesis_gp(7), target_size=5, criterion="ial"),
    "usps-zero": Rules(_thesis_gp(5), target_size=15, criterion="ial"),
}


def set_up(settings: Settings, criterion: str | None, seed: int) -> tuple[Learner, datasets.Task]:
    check_name("data", settings.data, datasets.TASKS)
    rules = THESIS[settings.data] if settings.protocol == "thesis" else None
    task = datasets.task(settings.data, seed, target_size=rules.target_size if rules else 100)
    if settings.test_size is not None:
        rows = np.random.default_rng(seed).permutation(len(task.y_test))[: settings.test_size]
        task = task._replace(x_test=task.x_test[rows], y_test=task.y_test[rows])
    model: Any = models.resolve(settings.model or (rules.model if rules else None), task.pool)
    if rules and model.avoids_junk:
        model = replace(model, avoids_junk=False)
    if rules and isinstance(model, models.Network):
        model = replace(model, augment=None)
    for name, value in (("draws", settings.samples), ("temperature", settings.temperature)):
        if value is not None:
            if not hasattr(model, name):
                raise ValueError(f"{type(model).__name__} has no {name} to set")
            model = replace(model, **{name: value})
    learner = Learner(
        task.pool,
        task.target,
        model=model,
        criterion=criterion,
        candidates=settings.candidates,
        joint=not rules,
        seed=seed,
    )
    if rules:
        learner.tell(task.initial, [task.answers[row] for row in task.initial])
    return learner, task


def complete(settings: Settings) -> Settings:
    """The settings with their criteria and batch filled in, or a `ValueError` if they cannot be run."""
    check_name("protocol", settings.protocol, ("best", "thesis"))
    for name in ("calls", "seeds", "batch", "every", "test_size", "samples"):
        if getattr(settings, name) is not None:
            check_count(name.replace("_", " "), getattr(settings, name))
    check_count("the first seed", settings.first_seed, 0, 2**31 - settings.seeds)
    if settings.temperature is not None and not 0 < settings.temperature < np.inf:
        raise ValueError(f"the temperature must be a number above 0, not {settings.temperature}")
    learner, _ = set_up(settings, None, settings.first_seed)
    if learner.regression:
        raise ValueError(f"model {settings.model!r} is a regression, but the labels of {settings.data} are classes")
    check_count("calls", settings.calls, max(len(learner.answers), 1), len(learner))
    for criterion in settings.criteria:
        criteria.resolve(criterion, learner.model, learner.task)
    rules = THESIS[settings.data] if settings.protocol == "thesis" else None
    usual = rules.criterion if rules and rules.criterion in criteria.names(learner.model) else str(learner.criterion)
    chosen = tuple(dict.fromkeys(settings.criteria or (usual, "random")))
    batch = settings.batch or (rules.batch if rules else 1)
    return replace(settings, criteria=chosen, batch=batch)
