"""The check that binary labels are 0 or 1. It runs outside `jit`, since only there can the values be seen."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ital_jax._checks import check_shape
from ital_jax._eager import is_traced

R = TypeVar("R")


def binary_labels(function: Callable[..., R]) -> Callable[..., R]:
    """Make `function` refuse a `y` other than 0 and 1, outside the padding that its `where` and `used` mark."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> R:
        given = signature.bind(*args, **kwargs).arguments
        _check(given["y"], given.get("where"), given.get("used"))
        return function(*args, **kwargs)

    return checked


def _check(y: Any, where: Any, used: Any) -> None:
    if is_traced(y, where, used):
        return
    labels = np.atleast_2d(np.asarray(y))
    wrong = (labels != 0) & (labels != 1)
    if where is not None:
        check_shape("where", np.asarray(where), labels.shape[-1:])
        wrong &= np.asarray(where, bool)
    if used is not None:
        wrong &= np.asarray(used, bool)[:, None]
    if wrong.any():
        raise ValueError(
            f"the labels y must be 0 or 1, but one is {labels[wrong].tolist()[0]!r}. "
            "For two classes pass `y == positive_class`, and for more use gp.one_vs_rest"
        )
