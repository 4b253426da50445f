"""From settings to a learner that is ready to be simulated."""

from dataclasses import replace

import numpy as np

from ital_jax import datasets, models, nets
from ital_jax._checks import check_count, check_name
from ital_jax.learner import Learner, criteria
from ital_jax.sweeps._settings import Settings

_THESIS_MODELS: dict[str, models.Model] = {
    "digits": models.Network(nets.MLP),
    "mnist": models.Network(nets.mnist_cnn),
}


def set_up(settings: Settings, criterion: str | None, seed: int) -> tuple[Learner, datasets.Task]:
    task = datasets.task(settings.data, seed)
    if settings.test_size is not None:
        rows = np.random.default_rng(seed).permutation(len(task.y_test))[: settings.test_size]
        task = task._replace(x_test=task.x_test[rows], y_test=task.y_test[rows])
    thesis = settings.protocol == "thesis"
    model = settings.model or (_THESIS_MODELS[settings.data.split("+")[0]] if thesis else None)
    learner = Learner(task.pool, task.target, model=model, criterion=criterion, seed=seed)
    if thesis:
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
