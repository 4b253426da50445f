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
    """Climb a score's gradient from `start`, within a box.

    Each coordinate moves by the sign of its gradient, so the scale of the score does not matter.

    Args:
        score: A differentiable function of one point, or of a whole design.
        start: Where the climb begins.
        low: The box's lower bounds.
        high: Its upper bounds.
        steps: How many steps to take.
        rate: The first and largest step. A coordinate's step halves whenever the sign of its gradient turns.

    Returns:
        The best point that was met, and its score.

    Examples:
        >>> best, _ = ascend(lambda x: -((x - 0.3) ** 2).sum(), jnp.zeros(1), -1, 1)
        >>> round(float(best[0]), 2)
        0.3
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
