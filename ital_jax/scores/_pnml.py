"""pNML over samples, and the criterion built on it: DIAL (Algorithm 3)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from ital_jax._blocks import LANES, even_block, map_blocks
from ital_jax._checks import check_name
from ital_jax._compile import differentiate_as, jit, widen
from ital_jax.scores._samples import Pool, Scores, Target, check_samples, flat, safe_log

_GRID = 2**18  # (candidate, label, target point, label) entries held at once
_CHAIN = 128  # the most samples in one unrolled comparison; longer chains compile slowly

Rows = Float[Array, "samples rows"]  # the log-likelihood of one hypothetical answer in each column

_REDUCTIONS: dict[str, Callable[[Array], Array]] = {
    "mean_log": lambda normalizers: safe_log(normalizers).mean(0),  # (4.7)
    "mean": lambda normalizers: normalizers.mean(0),  # (4.6)
    "max": lambda normalizers: normalizers.max(0),  # the slides
}


def reduce_target(normalizers: Float[Array, "targets *rows"], reduction: str) -> Float[Array, "*rows"]:
    """The one step in which IAL's three forms differ."""
    check_name("reduction", reduction, _REDUCTIONS)
    return _REDUCTIONS[reduction](normalizers)


@jit()
def pnml_normalizer(samples: Target) -> Float[Array, "targets"]:
    """Γ(u) = Σ_y max_θ p(y | u, θ) (Theorem 7), from 1 to the number of classes."""
    check_samples(samples)
    return jnp.exp(widen(samples.max(0))).sum(-1).astype(samples.dtype)


@jit()
def pnml_regret(samples: Target) -> Float[Array, "targets"]:
    """The minimax regret log Γ(u) (Theorem 7)."""
    return jnp.log(pnml_normalizer(samples))


@jit()
def pnml_predict(samples: Target) -> Float[Array, "targets classes"]:
    """The log-probabilities of the pNML learner, max_θ p(y | u, θ) / Γ(u) (Theorem 7)."""
    check_samples(samples)
    return jax.nn.log_softmax(samples.max(0))


@jit("reduction")
def dial_regret(pool: Pool, target: Target, *, reduction: str = "mean_log") -> Float[Array, "candidates classes"]:
    """Algorithm 3's table S over K: the target's pNML regret if a candidate were given a label.

    `reduction` turns the target's normalisers into one number: "mean_log" (4.7), "mean" (4.6) or "max" (the slides).
    A label that every sample rules out has a normaliser of 0, and so a regret of `-inf`.
    """
    check_samples(pool, target)
    return regrets(flat(pool), target, reduction).reshape(pool.shape[1:]).astype(pool.dtype)


@jit("reduction")
def dial(pool: Pool, target: Target, *, reduction: str = "mean_log") -> Scores:
    """DIAL (Algorithm 3): the fall in the target's regret under the candidate's worst label, which is at least 0.

    It is piecewise constant in the pool; `soft_dial` has a useful gradient there.
    """
    check_samples(pool, target)
    worst = regrets(flat(pool), target, reduction).reshape(pool.shape[1:]).max(-1)
    return regret_fall(worst, target, reduction).astype(pool.dtype)


def regret_fall(regret: Array, target: Target, reduction: str) -> Array:
    """The target's regret now, minus `regret`."""
    return jnp.maximum(reduce_target(pnml_normalizer(widen(target)), reduction) - regret, 0)


def regrets(rows: Rows, target: Target, reduction: str) -> Float[Array, "rows"]:
    """The target's regret after each hypothetical answer."""
    order = _canonical_order(target)
    return map_grid(_normalizers, rows, widen(target)[order], order, reduction=reduction, entries=_GRID)


def map_grid(normalizers: Callable, rows: Rows, target: Target, *shared: Any, reduction: str, entries: int) -> Array:
    """Reduce `normalizers(target, rows, *shared)`, shaped [targets, rows], holding about `entries` of the grid."""
    _, targets, classes = target.shape
    width = min(max(entries // (targets * classes), 256), 4096)

    def block(rows: Rows, target: Target, *shared: Any) -> Array:
        padded = jnp.pad(widen(rows), ((0, 0), (0, -rows.shape[1] % LANES if rows.shape[1] > 4 else 0)))
        size = entries // (max(rows.shape[1], 1) * classes)
        table = map_blocks(normalizers, target, padded, *shared, size=size, axis=1)
        return reduce_target(table, reduction)[: rows.shape[1]]

    return map_blocks(block, rows, target, *shared, size=width, axis=1)


def _canonical_order(target: Target) -> Array:
    """An order of the samples that depends on their values alone, so that "the first on a tie" does too."""
    bits = lax.bitcast_convert_type(lax.stop_gradient(flat(target)).astype(jnp.float32), jnp.uint32)
    mixed = (bits ^ (bits >> 15)) * jnp.uint32(0x9E3779B1) + jnp.arange(bits.shape[1], dtype=jnp.uint32)
    mixed = (mixed ^ (mixed >> 16)) * jnp.uint32(0x85EBCA6B)
    return jnp.argsort((mixed ^ (mixed >> 13)).sum(1, dtype=jnp.uint32))


def _normalizers(target: Target, rows: Rows, order: Array) -> Float[Array, "targets rows"]:
    """Γ = Σ_l p(l | u, θ̂), where θ̂ maximises the likelihood of the answer and of l together (5.5)."""
    best = differentiate_as(_gather_best, partial(_select_best, payload=None))(rows[order], flat(target))
    return jnp.exp(best).reshape(*target.shape[1:], -1).sum(1)


def _gather_best(a: Rows, b: Float[Array, "samples pairs"]) -> Float[Array, "pairs rows"]:
    """`_select_best` by way of the winner's index, so that the backward pass is one scatter."""
    indices = jnp.broadcast_to(jnp.arange(len(b), dtype=b.dtype)[:, None], b.shape)
    winner = _select_best(lax.stop_gradient(a), lax.stop_gradient(b), indices)
    possible = winner >= 0
    return jnp.where(possible, jnp.take_along_axis(b.T, jnp.where(possible, winner, 0).astype(int), 1), -jnp.inf)


def _select_best(a: Rows, b: Float[Array, "samples pairs"], payload: Array | None) -> Float[Array, "pairs rows"]:
    """`payload` (or b) at the sample that maximises a + b, and `-inf` where no sample allows both.

    `argmax` is 50 times slower on the CPU than this chain of comparisons, which fuses into one vector loop.
    """
    group = even_block(len(a), _CHAIN)
    a, b = a[:, None, :], b[:, :, None]
    values = b if payload is None else payload[:, :, None]

    def chain(best: Array, value: Array, a: Array, b: Array, values: Array) -> tuple[Array, Array]:
        for m in range(group):
            joint = a[m] + b[m]
            best, value = jnp.where(joint > best, joint, best), jnp.where(joint > best, values[m], value)
        return best, value

    def step(index: Array, state: Array) -> Array:
        # The last group overlaps the one before it, which a maximum does not notice.
        parts = (lax.dynamic_slice_in_dim(x, index * group, group) for x in (a, b, values))
        return lax.complex(*chain(state.real, state.imag, *parts))

    nothing = jnp.full_like(a[0] + b[0], -jnp.inf)
    if group == len(a):
        return chain(nothing, nothing, a, b, values)[1]
    return lax.fori_loop(0, -(-len(a) // group), step, lax.complex(nothing, nothing)).imag
