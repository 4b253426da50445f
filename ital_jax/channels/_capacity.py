"""Blahut-Arimoto."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from ital_jax._compile import jit
from ital_jax._linalg import pseudo_inverse
from ital_jax._numerics import excess_log, matmul, widen

Transition = Float[Array, "inputs outputs"]
Prior = Float[Array, "inputs"]

_STEPS = 20_000


class Solution(NamedTuple):
    """A capacity, with what reaches it.

    Attributes:
        value: The information under `prior`.
        prior: The distribution of the input.
        gap: Under no prior is the information more than `value + gap`.
    """

    value: Float[Array, ""]
    prior: Prior
    gap: Float[Array, ""]


def maximize(divergences: Callable[[Prior], Prior], uniform: Prior) -> Solution:
    """The prior that maximises prior · divergences(prior), by π ← π exp(η D).

    Blahut-Arimoto has η = 1, which crawls on a weak channel. Here η grows while steps end still going uphill.
    """
    eps = jnp.finfo(uniform.dtype).eps

    def excess(prior: Prior) -> Prior:
        values = divergences(prior)
        return values - matmul(prior, values)

    def unsettled(state: tuple) -> Array:
        count, _, slopes, _ = state
        return (slopes.max() > 4 * eps) & (count < _STEPS)

    def climb(state: tuple) -> tuple:
        count, logits, slopes, rate = state
        moved = jnp.maximum(jax.nn.log_softmax(logits + rate * slopes), 2 * jnp.log(eps))
        new_slopes = excess(jnp.exp(moved))
        uphill = (matmul(jnp.exp(moved) - jnp.exp(logits), new_slopes) >= 0) | (rate < 1e-3)
        kept = jax.tree.map(lambda new, old: jnp.where(uphill, new, old), (moved, new_slopes), (logits, slopes))
        return count + 1, *kept, jnp.where(uphill, jnp.minimum(rate * 1.3, 1 / eps), rate / 3)

    def find(_: Callable, start: Prior) -> Prior:
        return jax.nn.softmax(
            lax.while_loop(unsettled, climb, (0, jnp.log(start), excess(start), jnp.ones((), start.dtype)))[1]
        )

    def residual(prior: Prior) -> Prior:
        moved = prior * jnp.exp(excess(prior))
        return moved / moved.sum() - prior

    prior = lax.custom_root(residual, uniform, find, lambda f, b: matmul(pseudo_inverse(jax.jacobian(f)(uniform)), b))
    fixed = lax.stop_gradient(prior)  # At a maximum, the value's gradient needs no gradient of the prior.
    values = divergences(fixed)
    return Solution(matmul(fixed, values), prior, jnp.maximum(values.max() - matmul(fixed, values), 0))


def _divergences(transition: Transition, prior: Prior) -> Prior:
    """KL(P(y | v) ‖ P(y)) for each input v."""
    output = jnp.maximum(matmul(prior, transition), jnp.finfo(transition.dtype).tiny ** 0.4)
    return matmul(excess_log(transition / output), output)


@jit()
def information(transition: Transition, prior: Prior) -> Float[Array, ""]:
    """I(V; Y) in bits, for this distribution of the input.

    Args:
        transition: `transition[v, y]` is P(y | v).
        prior: The probability of each input.

    Returns:
        One number.
    """
    return matmul(prior, _divergences(widen(transition), prior)) / math.log(2)


def check_transition(transition: ArrayLike) -> None:
    """Refuse what is not a stochastic matrix. Under a transformation, only the shape can be checked.

    Args:
        transition: `transition[v, y]` is P(y | v).

    Raises:
        ValueError: If the matrix is not stochastic.
    """
    if np.ndim(transition) != 2 or not np.size(transition):
        raise ValueError(f"a transition matrix is shaped [inputs, outputs], not {np.shape(transition)}")
    if not isinstance(transition, jax.core.Tracer):
        matrix = np.asarray(transition, float)
        if not ((matrix >= 0).all() and np.allclose(matrix.sum(1), 1, atol=1e-3)):
            raise ValueError("the transition matrix is not stochastic: each row, P(y | v), must be >= 0 and sum to 1")


def solve(transition: ArrayLike) -> Solution:
    """`capacity` with the bound on its error, both in bits.

    Args:
        transition: `transition[v, y]` is P(y | v).

    Returns:
        The capacity, the input distribution that reaches it, and the bound.

    Raises:
        ValueError: If the matrix is not stochastic.
    """
    transition = widen(transition)
    check_transition(transition)
    return _solve(transition)


@jit()
def _solve(transition: Transition) -> Solution:
    nats, prior, gap = maximize(
        lambda prior: _divergences(transition, prior), jnp.full_like(transition[:, 0], 1 / len(transition))
    )
    return Solution(nats / math.log(2), prior, gap / math.log(2))


def capacity(transition: ArrayLike) -> tuple[Float[Array, ""], Prior]:
    """A channel's capacity, by Blahut-Arimoto. It is differentiable in the channel.

    Args:
        transition: `transition[v, y]` is P(y | v).

    Returns:
        The capacity in bits, and the input distribution that reaches it.

    Raises:
        ValueError: If the matrix is not stochastic.

    Examples:
        >>> bits, best_input = capacity(jnp.array([[0.9, 0.1], [0.1, 0.9]]))
        >>> round(float(bits), 3), round(float(best_input[0]), 3)
        (0.531, 0.5)
    """
    return solve(transition)[:2]
