"""Queries that are not in any pool, found by following a criterion's gradient."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float


def ascend(
    score: Callable[[Array], Float[Array, ""]],
    start: Array,
    low: ArrayLike,
    high: ArrayLike,
    *,
    steps: int = 100,
    rate: float = 0.1,
) -> tuple[Array, Float[Array, ""]]:
    """The best point, and its score, on a climb from `start` within the box from `low` to `high`.

    Each coordinate moves by the sign of its gradient, so the scale of the score does not matter. Its step starts at
    `rate`, and halves whenever that sign turns.
    """

    def climb(state: tuple[Array, Array, Array], _: None) -> tuple[tuple[Array, Array, Array], tuple[Array, Array]]:
        x, size, last = state
        value, gradient = jax.value_and_grad(score)(x)
        direction = jnp.sign(gradient)
        size = jnp.where(direction * last < 0, size / 2, jnp.minimum(size * 1.2, rate))
        return (jnp.clip(x + size * direction, low, high), size, direction), (x, value)

    start = jnp.asarray(start)
    points, values = lax.scan(climb, (start, jnp.full_like(start, rate), jnp.zeros_like(start)), length=steps)[1]
    return points[jnp.nanargmax(values)], jnp.nanmax(values)
