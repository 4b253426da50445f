"""What a label is. A likelihood checks labels, encodes them for models, decodes predictions, and measures errors."""

from collections.abc import Sequence

from ital_jax._checks import check_name
from ital_jax.likelihoods._base import Likelihood
from ital_jax.likelihoods._classes import MOST_CLASSES, Classes
from ital_jax.likelihoods._numbers import Numbers
from ital_jax.likelihoods._sets import Sets

__all__ = ["MOST_CLASSES", "TASKS", "Classes", "Likelihood", "Numbers", "Sets", "for_task"]

TASKS: dict[str, type[Likelihood]] = {"classification": Classes, "regression": Numbers, "multilabel": Sets}


def for_task(task: str, classes: Sequence | None = None) -> Likelihood:
    """The likelihood of one of `TASKS`. `classes` fixes its classes and their order."""
    check_name("task", task, TASKS)
    return TASKS[task]() if classes is None else TASKS[task]().declaring(classes)
