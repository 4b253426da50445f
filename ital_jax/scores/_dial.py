"""DIAL (Algorithm 3): IAL over posterior samples."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from ital_jax._blocks import LANES, block_values, map_blocks, round_up
from ital_jax._compile import differentiate_as, jit
from ital_jax._numerics import sum_down, widen
from ital_jax.scores._grid import Labels, Rows, at_best_sample, map_grid, pairs
from ital_jax.scores._pnml import pnml_normalizer, reduce_target
from ital_jax.scores._samples import Pool, Scores, Target, check_samples, flat

Table = Float[Array, "candidates classes"]

_WORTH_BOUNDING = 2**12  # comparisons for one answer, below which a bound costs more than it saves
STEP = 256  # entries of the table that are computed together
_LOOSE = 0.4  # the unlikely labels' share of Γ, above which the bound would rule nothing out


class Outlook(NamedTuple):
    """The target as DIAL reads it. `rest` is added to each Γ, for labels that have been left out."""

    log_probs: Labels
    rest: Float[Array, "targets"]
    order: Int[Array, "samples"]


@jit("reduction")
def dial_regret(pool: Pool, target: Target, *, reduction: str = "mean_log") -> Table:
    """Algorithm 3's table S over K: the target's pNML regret if a candidate were given a label.

    `reduction` turns the target's normalisers into one number: "mean_log" (4.7), "mean" (4.6) or "max" (the slides).
    A label that every sample rules out has a normaliser of 0, and so a regret of `-inf`.
    """
    check_samples(pool, target)
    return regrets(flat(pool), outlook(target), reduction).reshape(pool.shape[1:]).astype(pool.dtype)


@jit("reduction")
def dial(pool: Pool, target: Target, *, reduction: str = "mean_log") -> Scores:
    """DIAL (Algorithm 3): the fall in the target's regret under the candidate's worst label, which is at least 0.

    It is piecewise constant in the pool; `soft_dial` has a useful gradient there.
    """
    check_samples(pool, target)
    pool, seen = lax.stop_gradient(pool), outlook(target)
    table = contending_regrets(pool, lax.stop_gradient(seen), reduction)

    def under_worst_label(table: Table, pool: Pool, seen: Outlook) -> Scores:
        return regrets(answers(pool, table.argmax(1)), seen, reduction)

    worst = differentiate_as(under_worst_label, lambda table, *_: table.max(1))(table, pool, seen)
    return jnp.maximum(regret_now(target, reduction) - worst, 0).astype(pool.dtype)


def regret_now(target: Target, reduction: str) -> Float[Array, ""]:
    return reduce_target(pnml_normalizer(widen(target))[:, None], reduction)[0]


def regrets(rows: Rows, seen: Outlook, reduction: str) -> Float[Array, "rows"]:
    """The target's regret after each hypothetical answer."""
    return map_grid(lambda rows, order: rows[order], _normalizers, rows, seen[:2], seen.order, reduction)


def _normalizers(target: tuple[Array, Array], rows: Rows, _: Array) -> Float[Array, "targets rows"]:
    """Γ = Σ_l p(l | u, θ̂), where θ̂ maximises the likelihood of the answer and of l together (5.5)."""
    log_probs, rest = target
    best = at_best_sample(rows, pairs(log_probs))
    return sum_down(jnp.exp(best).reshape(*log_probs.shape[:2], -1)) + rest[:, None]


def answers(pool: Pool, labels: Int[Array, "candidates"]) -> Rows:
    """Each candidate's answer with this label."""
    return flat(pool)[:, jnp.arange(len(labels)) * pool.shape[2] + labels]


def outlook(target: Target) -> Outlook:
    """The samples go in an order that depends on their values alone, so that "the first on a tie" does too."""
    bits = lax.bitcast_convert_type(lax.stop_gradient(flat(target)).astype(jnp.float32), jnp.uint32)
    mixed = (bits ^ (bits >> 15)) * jnp.uint32(0x9E3779B1) + jnp.arange(bits.shape[1], dtype=jnp.uint32)
    mixed = (mixed ^ (mixed >> 16)) * jnp.uint32(0x85EBCA6B)
    order = jnp.argsort((mixed ^ (mixed >> 13)).sum(1, dtype=jnp.uint32))
    log_probs = widen(target)[order].transpose(1, 2, 0)
    return Outlook(log_probs, jnp.zeros_like(log_probs[:, 0, 0]), order)


def contending_regrets(pool: Pool, seen: Outlook, reduction: str) -> Table:
    """The table S, with `-inf` for labels that a bound shows not to be a candidate's worst.

    A label l adds at most max_θ p(l | u, θ) to Γ. Taking that for all but each target point's √C likeliest labels
    bounds S from above. A candidate's highest bound is computed exactly, then every other that is still above it.
    """
    classes = pool.shape[2]
    if classes < 8 or pool[0].size <= block_values(STEP) or seen.log_probs.size < _WORTH_BOUNDING:
        return regrets(flat(pool), seen, reduction).reshape(pool.shape[1:])
    ceilings = jnp.exp(seen.log_probs.max(2))
    kept, likeliest = lax.top_k(ceilings, math.isqrt(classes - 2))
    head = jnp.take_along_axis(seen.log_probs, likeliest[:, :, None], 1)
    rough = Outlook(head, jnp.maximum(ceilings.sum(1) - kept.sum(1), 0), seen.order)
    tight = (rough.rest / ceilings.sum(1)).mean() < _LOOSE

    def block(pool: Pool, seen: Outlook, rough: Outlook, tight: Array) -> Table:
        unknown = jnp.full(pool.shape[1] * classes, jnp.inf, head.dtype)
        bounds = lax.cond(tight, lambda: regrets(flat(pool), rough, reduction), lambda: unknown).reshape(-1, classes)

        def refine(_: Array, state: tuple[Table, Array]) -> tuple[Table, Array]:
            table, wanted = state
            table = _fill(table, wanted, pool, seen, reduction)
            return table, (bounds > table.max(1, keepdims=True)) & ~wanted

        highest = bounds == bounds.max(1, keepdims=True)
        return lax.fori_loop(0, 2, refine, (jnp.full_like(bounds, -jnp.inf), highest))[0]

    return map_blocks(
        block, pool, seen, rough, tight, size=max(block_values(2**20) // (len(pool) * classes), 256), axis=1
    )


def _fill(table: Table, wanted: Array, pool: Pool, seen: Outlook, reduction: str) -> Table:
    """`table` with its `wanted` entries computed, a fixed number at a time."""
    width = min(round_up(pool.shape[1], LANES), block_values(STEP))
    (entries,) = jnp.nonzero(wanted.ravel(), size=wanted.size + width, fill_value=wanted.size)

    def step(index: Array, table: Array) -> Array:
        some = lax.dynamic_slice_in_dim(entries, index * width, width)
        return table.at[some].set(regrets(flat(pool)[:, some], seen, reduction), mode="drop")

    return lax.fori_loop(0, -(-wanted.sum() // width), step, table.ravel()).reshape(table.shape)
