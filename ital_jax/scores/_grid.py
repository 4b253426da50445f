"""The grid of hypothetical answers against the target's labels, which DIAL and soft DIAL both walk."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, PyTree

from ital_jax._blocks import LANES, block_values, even_block, map_blocks, round_up
from ital_jax._compile import differentiate_as
from ital_jax._numerics import widen
from ital_jax.scores._pnml import reduction_steps

Rows = Float[Array, "samples rows"]  # the log-likelihood of one hypothetical answer in each column
Pairs = Float[Array, "pairs samples"]  # the same for one (target point, label) pair in each row
Labels = Float[Array, "targets classes samples"]

_GRID = 2**18  # (answer, label, target point) entries held at once
_CHAIN = 56  # samples in one step of a loop of comparisons; long chains compile slowly


def map_grid(
    prepare: Callable, normalizers: Callable, rows: Rows, target: PyTree, shared: Any, reduction: str
) -> Array:
    """Reduce `normalizers(target, prepare(rows, shared), shared)`, shaped [targets, rows], one block at a time.

    The leaves of `target` have a row for each target point, and the first is its `Labels`.
    """
    each, combine = reduction_steps(reduction)
    targets, classes, _ = jax.tree.leaves(target)[0].shape

    def block(rows: Rows, target: PyTree, shared: Any) -> Array:
        count = rows.shape[1]
        width = round_up(count, LANES) if count > 4 else count
        width += LANES * (width % 512 == 0)  # Rows that lie a power of two apart evict each other from the cache.
        ready = prepare(jnp.pad(widen(rows), ((0, 0), (0, width - count))), shared)
        table = map_blocks(
            lambda *block: each(normalizers(*block)),
            target,
            ready,
            shared,
            size=block_values(_GRID) // (width * classes),
        )
        return combine(table)[:count]

    size = max(block_values(_GRID) // max(targets * classes, len(rows), 16), 480)
    return map_blocks(block, rows, target, shared, size=size, axis=1)


def pairs(labels: Labels) -> Pairs:
    return labels.reshape(-1, labels.shape[2])


def at_best_sample(a: Rows, b: Pairs) -> Float[Array, "pairs rows"]:
    """b at the first sample that maximises a + b, and `-inf` where no sample allows both."""
    return differentiate_as(
        _gather_best, lambda a, b: _select_best(a, b, b, len(a) if len(a) <= 2 * _CHAIN else _CHAIN)
    )(a, b)


def _gather_best(a: Rows, b: Pairs) -> Float[Array, "pairs rows"]:
    """`_select_best` by way of the winner's index, so that the backward pass is one scatter."""
    indices = jnp.broadcast_to(jnp.arange(len(a), dtype=b.dtype), b.shape)
    # A loop of two steps or more keeps the chain apart from the gather, with which it would not be vectorised.
    winner = _select_best(*lax.stop_gradient((a, b)), indices, min(-(-len(a) // 2), _CHAIN // 2))
    possible = winner >= 0
    return jnp.where(possible, jnp.take_along_axis(b, jnp.where(possible, winner, 0).astype(int), 1), -jnp.inf)


def _select_best(a: Rows, b: Pairs, values: Pairs, longest: int) -> Float[Array, "pairs rows"]:
    """`argmax` is 50 times slower on the CPU than a chain of comparisons, which fuses into one vector loop."""
    group = even_block(len(a), longest)
    nothing = jnp.full_like(a[0] + b[:, :1], -jnp.inf)

    def better(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
        wins = second[0] > first[0]
        return jnp.where(wins, second[0], first[0]), jnp.where(wins, second[1], first[1])

    def chain(start: tuple[Array, Array], a: Array, b: Array, values: Array) -> tuple[Array, Array]:
        halves = np.array_split(range(group), min(group, 2))  # Two chains need not wait for each other.
        entrants = [[(a[m] + b[:, m, None], values[:, m, None]) for m in half.tolist()] for half in halves]
        return reduce(better, (reduce(better, half) for half in entrants), start)

    def step(index: Array, state: Array) -> Array:
        # The last group overlaps the one before it, which a maximum does not notice.
        parts = (lax.dynamic_slice_in_dim(x, index * group, group, axis) for x, axis in ((a, 0), (b, 1), (values, 1)))
        return lax.complex(*chain((state.real, state.imag), *parts))

    if group == len(a):
        return chain((nothing, nothing), a, b, values)[1]
    return lax.fori_loop(0, -(-len(a) // group), step, lax.complex(nothing, nothing)).imag
