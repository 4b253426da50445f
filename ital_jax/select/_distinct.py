"""The greedy loop and the rule for copies, put together for the batches in this package."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Shaped

from ital_jax._checks import check_shape
from ital_jax.select._greedy import copies_last, greedy


def pick_distinct(
    gains: Callable[[Any], Float[Array, "candidates"]],
    condition: Callable[[Any, Array, Array], Any],
    start: Any,
    points: Shaped[Array, "candidates ..."],
    n: int,
    where: Bool[Array, "candidates"] | None,
    unrolled: int = 0,
) -> Int[Array, "n"]:
    """`greedy`'s batch: distinct points first, then their copies, and rows outside `where` only if those run out."""
    where = jnp.ones(len(points), bool) if where is None else jnp.asarray(where, bool)
    check_shape("where", where, (len(points),))

    def choose(allowed: Array) -> Array:
        picks, beyond = greedy(gains, condition, start, n, allowed, unrolled=unrolled), jnp.arange(n) - allowed.sum()
        return jnp.where(beyond < 0, picks, jnp.nonzero(~allowed, size=n)[0][beyond])

    return copies_last(choose, points, n, where)
