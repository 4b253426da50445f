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
    """The likelihood for a kind of label.

    Args:
        task: One of `TASKS`.
        classes: Fixes the classes and their order.

    Returns:
        The likelihood.

    Raises:
        ValueError: If the task is unknown, or the classes are not two or more different labels.
    """
    check_name("task", task, TASKS)
    return TASKS[task]() if classes is None else TASKS[task]().declaring(classes)
