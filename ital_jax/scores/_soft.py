"""A smooth DIAL, for gradients in the candidate."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, ScalarLike

from ital_jax._blocks import block_values, fold, map_blocks, max_rows, sum_rows
from ital_jax._compile import jit
from ital_jax._numerics import products, sum_across, sum_down, widen
from ital_jax.scores._grid import Labels, Pairs, Rows, map_grid, pairs
from ital_jax.scores._pnml import reduce_target
from ital_jax.scores._samples import Pool, Scores, Target, check_samples, flat


class _Target(NamedTuple):
    log_probs: Labels
    weights: Labels
    weighted: Labels  # the weights times the probabilities
    alarm: Float[Array, "targets classes 1"]  # what to add to Γ if a label's weights underflow; 0 if it cannot matter


@jit("reduction")
def soft_dial(pool: Pool, target: Target, beta: ScalarLike, *, reduction: str = "mean_log") -> Scores:
    """DIAL with each argmax made a softmax of sharpness `beta` > 0. It tends to `dial` as `beta` grows.

    Samples are weighted by (p(j | x, θ) p(l | u, θ))^β, and labels by exp(β regret). A candidate that says nothing
    about θ scores 0; others can be slightly negative.
    """
    check_samples(pool, target)
    log_probs, classes = widen(target).transpose(1, 2, 0), pool.shape[2]
    beta = jnp.asarray(beta, log_probs.dtype)
    ceilings = lax.stop_gradient(log_probs.max(2, keepdims=True))
    weights, matters = _power(log_probs, ceilings, beta), jnp.exp(ceilings) * classes > jnp.finfo(beta.dtype).epsneg
    seen = _Target(log_probs, weights, weights * jnp.exp(log_probs), (2 * classes * matters).astype(beta.dtype))

    now = reduce_target(_divide(seen.weighted.sum(2), jnp.maximum(weights.sum(2), 1)).sum(1, keepdims=True), reduction)
    table = map_grid(_weigh, _normalizers, flat(pool), seen, beta, reduction).reshape(pool.shape[1:])
    possible = table > reduce_target(jnp.zeros((1, 1), table.dtype), reduction)  # An impossible answer has Γ = 0.
    falls = jnp.where(possible, now - table, 0)
    return sum_across(jax.nn.softmax(-beta * falls, where=possible) * falls).astype(pool.dtype)


def _weigh(rows: Rows, beta: Array) -> tuple[Rows, Rows, Array]:
    """The answers, their weights, and 1 for each that is possible. The others are weighed as if they were certain."""
    ceilings = max_rows(lax.stop_gradient(rows))
    possible = ceilings > -jnp.inf
    rows = jnp.where(possible, rows, 0)
    return rows, _power(rows, jnp.where(possible, ceilings, 0), beta), possible.astype(rows.dtype)


def _normalizers(seen: _Target, answers: tuple[Rows, Rows, Array], beta: Array) -> Float[Array, "targets rows"]:
    """Γ = Σ_l Σ_θ w p(l | u, θ) / Σ_θ w. That is two matrix products, unless a sum of weights underflows."""
    (rows, weights, possible), shape = answers, (*seen.log_probs.shape[:2], -1)
    total, weighted = products(pairs(seen.weights), weights), products(pairs(seen.weighted), weights)
    floor = jnp.finfo(total.dtype).tiny ** 0.55
    means = _divide(weighted, jnp.maximum(total, floor)) + jnp.minimum(
        jnp.where(total < floor, jnp.inf, jnp.zeros_like(total)), pairs(seen.alarm)
    )
    quick = sum_down(means.reshape(shape))

    def in_logs() -> Array:
        means = map_blocks(_means_in_logs, pairs(seen.log_probs), rows, beta, size=block_values(2**22) // rows.size)
        return sum_down(means.reshape(shape))

    return lax.cond(quick.max() < 1.5 * shape[1], lambda: quick, jax.checkpoint(in_logs)) * possible


def _means_in_logs(b: Pairs, a: Rows, beta: Array) -> Float[Array, "pairs rows"]:
    """The same means, with each entry's weights scaled by their own maximum."""
    b = b.T[:, :, None]
    ceilings = lax.stop_gradient(fold(lambda m: a[m] + b[m], len(a), maximum=True))

    def term(a: Array, b: Array, ceilings: Array, beta: Array) -> Array:
        weight = _power(a + b, ceilings, beta)
        return lax.complex(weight, weight * jnp.exp(b))

    sums = sum_rows(term, a, b, shared=(ceilings, beta))
    return _divide(sums.imag, jnp.where(sums.real > 0, sums.real, 1))


def _power(log_p: Array, ceiling: Array, beta: Array) -> Array:
    """(p / max p)^β, which is 0 where p is. A large constant factor keeps more products of two from underflowing."""
    possible, lift = log_p > -jnp.inf, 2.0 ** int(0.15 * jnp.finfo(log_p.dtype).maxexp)
    return jnp.where(possible, lift * jnp.exp(beta / 2 * jnp.where(possible, log_p - ceiling, 0)), 0) ** 2


@jax.custom_jvp
def _divide(a: Array, b: Array) -> Array:
    """a / b, with a gradient that does not square b."""
    return a / b


_divide.defjvps(lambda tangent, _, a, b: tangent / b, lambda tangent, ratio, a, b: -tangent * ratio / b)
