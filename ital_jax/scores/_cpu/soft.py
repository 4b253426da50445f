"""Soft DIAL as two matrix products, with a slower form in logarithms for blocks in which those underflow."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from ital_jax._blocks import block_values, fold, map_blocks, max_rows, sum_rows
from ital_jax._numerics import products, sum_down
from ital_jax._samples import Answers, Labels
from ital_jax.scores._cpu.grid import Pairs, map_grid, pairs


class _Target(NamedTuple):
    log_probs: Labels
    weights: Labels
    weighted: Labels  # the weights times the probabilities
    on_underflow: Float[Array, "targets classes 1"]  # Lifts Γ out of range, unless the label is negligible.


def regrets(answers: Answers, target: Labels, beta: Array, reduction: str) -> Float[Array, "answers"]:
    """The target's soft regret after each hypothetical answer."""
    classes, ceilings = target.shape[1], lax.stop_gradient(target.max(2, keepdims=True))
    weights, matters = _power(target, ceilings, beta), jnp.exp(ceilings) * classes > jnp.finfo(beta.dtype).epsneg
    prepared = _Target(target, weights, weights * jnp.exp(target), (2 * classes * matters).astype(beta.dtype))
    return map_grid(_weigh, _normalizers, answers, prepared, beta, reduction)


def _weigh(rows: Answers, beta: Array) -> tuple[Answers, Answers, Array]:
    """The answers, their weights, and 1 for each that is possible. The others are weighed as if they were certain."""
    ceilings = max_rows(lax.stop_gradient(rows))
    possible = ceilings > -jnp.inf
    rows = jnp.where(possible, rows, 0)
    return rows, _power(rows, jnp.where(possible, ceilings, 0), beta), possible.astype(rows.dtype)


def _normalizers(target: _Target, answers: tuple[Answers, Answers, Array], beta: Array) -> Float[Array, "targets rows"]:
    """Γ = Σ_l Σ_θ w p(l | u, θ) / Σ_θ w. That is two matrix products, unless a sum of weights underflows."""
    (rows, weights, possible), shape = answers, (*target.log_probs.shape[:2], -1)
    total, weighted = products(pairs(target.weights), weights), products(pairs(target.weighted), weights)
    floor = jnp.finfo(total.dtype).tiny ** 0.55
    means = _divide(weighted, jnp.maximum(total, floor)) + jnp.minimum(
        jnp.where(total < floor, jnp.inf, jnp.zeros_like(total)), pairs(target.on_underflow)
    )
    quick = sum_down(means.reshape(shape))

    def in_logs() -> Array:
        means = map_blocks(_means_in_logs, pairs(target.log_probs), rows, beta, size=block_values(2**22) // rows.size)
        return sum_down(means.reshape(shape))

    return lax.cond(quick.max() < 1.5 * shape[1], lambda: quick, jax.checkpoint(in_logs)) * possible


def _means_in_logs(b: Pairs, a: Answers, beta: Array) -> Float[Array, "pairs rows"]:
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
