"""Code that runs both on values and under a JAX transformation.

`Learner` and `loop.run` share one step. On values, its small operations run in NumPy and its branches in Python, so
that nothing is compiled for them and any model can take part. Under `jit`, `scan` or `vmap`, the same lines are
traced.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import ArrayLike, PyTree

T = TypeVar("T")


def is_traced(*values: PyTree) -> bool:
    """Whether any of these values is being traced, so that it cannot be looked at."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def namespace(*values: PyTree) -> Any:
    """`jax.numpy` if any of these values is traced, and otherwise `numpy`."""
    return jnp if is_traced(values) else np


def cond(predicate: ArrayLike, if_true: Callable[[], T], if_false: Callable[[], T]) -> T:
    """`lax.cond`, or a Python `if` where the predicate has a value."""
    if is_traced(predicate):
        return lax.cond(predicate, if_true, if_false)
    return if_true() if predicate else if_false()


def while_loop(goes_on: Callable[[T], ArrayLike], step: Callable[[T], T], state: T) -> T:
    """`lax.while_loop`, or a Python loop for as long as the condition has a value."""
    while not is_traced(condition := goes_on(state)):
        if not condition:
            return state
        state = step(state)
    return lax.while_loop(goes_on, step, state)


def count_rows(points: PyTree) -> int:
    """The number of points in an array, a DataFrame, or a pytree of those with one row for each point."""
    return jax.tree.leaves(points)[0].shape[0]


def take_rows(points: T, rows: ArrayLike | slice) -> T:
    """These rows of such points."""

    def take(leaf: Any) -> Any:
        return jnp.asarray(leaf)[rows] if is_traced(rows) else getattr(leaf, "iloc", leaf)[rows]

    return jax.tree.map(take, points)
