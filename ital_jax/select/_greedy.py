"""The one loop that builds a batch row by row, and the one rule for copies."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Shaped

from ital_jax._eager import namespace

Carry = TypeVar("Carry")
Mask = Bool[Array, "candidates"]


def greedy(
    gains: Callable[[Carry], Float[Array, "candidates"]],
    condition: Callable[[Carry, Int[Array, ""], Int[Array, ""]], Carry],
    start: Carry,
    n: int,
    where: Mask,
    *,
    unrolled: int = 0,
) -> Int[Array, "n"]:
    """`n` distinct candidates, each the best given the picks before it.

    Args:
        gains: Each candidate's score, given what is carried. Higher is better, and the lower row wins a tie.
        condition: `(carry, pick, step) -> carry`: what is carried once candidate `pick` has been pick number `step`.
        start: What is carried before the first pick.
        n: How many rows to pick.
        where: The candidates that may be picked. There must be at least `n`.
        unrolled: How many of the first steps may change the shapes of what is carried.

    Returns:
        The picks, in order.

    Examples:
        Spread three picks over a line, by carrying each point's distance to the nearest pick:

        >>> x = jnp.array([0.0, 0.1, 0.5, 1.0])
        >>> nearer = lambda distances, pick, step: jnp.minimum(distances, abs(x - x[pick]))
        >>> greedy(lambda distances: distances, nearer, jnp.ones(4), 3, jnp.ones(4, bool)).tolist()
        [0, 3, 2]
    """

    def step(state: tuple[Carry, Mask], count: Array) -> tuple[tuple[Carry, Mask], Array]:
        carry, free = state
        scores = gains(carry)
        lowest = jnp.finfo(scores.dtype).min  # Even a score of -inf or NaN beats a row that is not free.
        pick = jnp.where(free, jnp.where(scores > lowest, scores, lowest), -jnp.inf).argmax()
        return (condition(carry, pick, count), free.at[pick].set(False)), pick

    state, picks = (start, jnp.asarray(where)), []
    for count in range(min(unrolled, n)):
        state, pick = step(state, jnp.array(count))
        picks.append(pick[None])
    if len(picks) < n:
        picks.append(lax.scan(step, state, jnp.arange(len(picks), n))[1])
    return jnp.concatenate(picks)


def row_hashes(points: Shaped[Any, "points ..."]) -> Shaped[Any, "points"]:
    """A number for each point that is the same for its copies, and otherwise as good as random.

    Args:
        points: An array with a row for each point.

    Returns:
        An unsigned 32-bit integer for each.
    """
    bits = points.reshape(len(points), -1).astype(np.float32).view(np.uint32)
    bits = bits ^ (bits >> 15)  # Round numbers differ only in their high bits, which a product would push out.
    factors = np.random.default_rng(0).integers(2**32, size=bits.shape[1], dtype=np.uint32) | 1
    return (bits * factors).sum(1, dtype=np.uint32)


def copies_last(
    choose: Callable[[Mask], Int[ArrayLike, "n"]], points: Shaped[ArrayLike, "candidates ..."], n: int, where: Mask
) -> Int[Array, "n"]:
    """The batch that `choose(where)` picks, with a second copy of a point only once the distinct points run out.

    A copy of a pick has the same answer, which no criterion over noisy labels can know.

    Args:
        choose: From a mask of the allowed candidates to `n` of them.
        points: The candidates' values, by which copies are recognised.
        n: How many rows to pick.
        where: The candidates that may be picked.

    Returns:
        The picks, with any copies at the end.
    """
    xp = namespace(points, where)
    points, where = xp.asarray(points), xp.asarray(where)
    hashes = row_hashes(points)
    order = xp.lexsort((~where, hashes))
    first = xp.append(True, hashes[order][1:] != hashes[order][:-1])[xp.argsort(order)]
    distinct, copies = where & first, where & ~first
    picks = choose(distinct | (copies & (xp.cumsum(copies) <= n - distinct.sum())))
    xp = namespace(picks, distinct)
    picks = xp.asarray(picks)
    return picks[xp.argsort(~xp.asarray(distinct)[picks], stable=True)]
