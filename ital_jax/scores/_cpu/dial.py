"""DIAL with chains of comparisons in place of `argmax`, and with bounds that skip most labels."""

import math
from functools import reduce
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from ital_jax._blocks import LANES, block_values, even_block, map_blocks, round_up
from ital_jax._compile import differentiate_as
from ital_jax._numerics import sum_down
from ital_jax._samples import Answers, Labels, Pool, Table, flat
from ital_jax.scores._cpu.grid import Pairs, map_grid, pairs

_CHAIN = 56  # samples in one step of a loop of comparisons; long chains compile slowly
_WORTH_BOUNDING = 2**12  # comparisons for one answer, below which a bound costs more than it saves
_STEP = 256  # entries of the table that are computed together
_LOOSE = 0.4  # the unlikely labels' share of Γ, above which the bound would rule nothing out


class _Likely(NamedTuple):
    """Some or all of each target point's labels, and the most that those left out can add to its Γ."""

    log_probs: Labels
    left_out: Float[Array, "targets"]


def regrets(answers: Answers, target: Labels, order: Int[Array, "samples"], reduction: str) -> Float[Array, "answers"]:
    """The target's regret after each hypothetical answer. The target's samples are already in this `order`."""
    return _regret_bounds(answers, _Likely(target, jnp.zeros_like(target[:, 0, 0])), order, reduction)


def _regret_bounds(answers: Answers, target: _Likely, order: Array, reduction: str) -> Float[Array, "answers"]:
    return map_grid(lambda answers, order: answers[order], _normalizers, answers, target, order, reduction)


def _normalizers(target: _Likely, answers: Answers, _: Array) -> Float[Array, "targets answers"]:
    best = _at_best_sample(answers, pairs(target.log_probs))
    return sum_down(jnp.exp(best).reshape(*target.log_probs.shape[:2], -1)) + target.left_out[:, None]


def contending_regrets(pool: Pool, target: Labels, order: Array, reduction: str) -> Table:
    """The table S, with `-inf` for labels that a bound shows not to be a candidate's worst.

    A label l adds at most max_θ p(l | u, θ) to Γ. Taking that for all but each target point's √C likeliest labels
    bounds S from above. A candidate's highest bound is computed exactly, then every other that is still above it.
    """
    classes = pool.shape[2]
    if classes < 8 or pool[0].size <= block_values(_STEP) or target.size < _WORTH_BOUNDING:
        return regrets(flat(pool), target, order, reduction).reshape(pool.shape[1:])
    ceilings = jnp.exp(target.max(2))
    kept, likeliest = lax.top_k(ceilings, math.isqrt(classes - 2))
    head = jnp.take_along_axis(target, likeliest[:, :, None], 1)
    likely = _Likely(head, jnp.maximum(ceilings.sum(1) - kept.sum(1), 0))
    tight = (likely.left_out / ceilings.sum(1)).mean() < _LOOSE

    def block(pool: Pool, target: Labels, order: Array, likely: _Likely, tight: Array) -> Table:
        unknown = jnp.full(pool.shape[1] * classes, jnp.inf, head.dtype)
        bounds = lax.cond(tight, lambda: _regret_bounds(flat(pool), likely, order, reduction), lambda: unknown).reshape(
            -1, classes
        )

        def refine(_: Array, state: tuple[Table, Array]) -> tuple[Table, Array]:
            table, wanted = state
            table = _fill(table, wanted, pool, target, order, reduction)
            return table, (bounds > table.max(1, keepdims=True)) & ~wanted

        highest = bounds == bounds.max(1, keepdims=True)
        return lax.fori_loop(0, 2, refine, (jnp.full_like(bounds, -jnp.inf), highest))[0]

    return map_blocks(
        block, pool, target, order, likely, tight, size=max(block_values(2**20) // (len(pool) * classes), 256), axis=1
    )


def _fill(table: Table, wanted: Array, pool: Pool, target: Labels, order: Array, reduction: str) -> Table:
    """`table` with its `wanted` entries computed, a fixed number at a time."""
    width = min(round_up(pool.shape[1], LANES), block_values(_STEP))
    (entries,) = jnp.nonzero(wanted.ravel(), size=wanted.size + width, fill_value=wanted.size)

    def step(index: Array, table: Array) -> Array:
        some = lax.dynamic_slice_in_dim(entries, index * width, width)
        return table.at[some].set(regrets(flat(pool)[:, some], target, order, reduction), mode="drop")

    return lax.fori_loop(0, -(-wanted.sum() // width), step, table.ravel()).reshape(table.shape)


def _at_best_sample(a: Answers, b: Pairs) -> Float[Array, "pairs rows"]:
    """b at the first sample that maximises a + b, and `-inf` where no sample allows both."""
    return differentiate_as(
        _gather_best, lambda a, b: _select_best(a, b, b, len(a) if len(a) <= 2 * _CHAIN else _CHAIN)
    )(a, b)


def _gather_best(a: Answers, b: Pairs) -> Float[Array, "pairs rows"]:
    """`_select_best` by way of the winner's index, so that the backward pass is one scatter."""
    indices = jnp.broadcast_to(jnp.arange(len(a), dtype=b.dtype), b.shape)
    # A loop of two steps or more keeps the chain apart from the gather, with which it would not be vectorised.
    winner = _select_best(*lax.stop_gradient((a, b)), indices, min(-(-len(a) // 2), _CHAIN // 2))
    possible = winner >= 0
    return jnp.where(possible, jnp.take_along_axis(b, jnp.where(possible, winner, 0).astype(int), 1), -jnp.inf)


def _select_best(a: Answers, b: Pairs, values: Pairs, longest: int) -> Float[Array, "pairs rows"]:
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
