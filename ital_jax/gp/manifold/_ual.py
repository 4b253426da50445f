"""UAL for the regression on the graph, for one row and for a batch."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from ital_jax._blocks import block_values, map_blocks
from ital_jax._compile import jit
from ital_jax._numerics import matmul
from ital_jax.gp._kernels import Points
from ital_jax.gp.manifold._posterior import (
    BLOCK,
    RELEVANCE_NOISE,
    SHARPNESS,
    Columns,
    Nodes,
    Posterior,
    View,
    class_log_probs,
    columns,
    prior_covariance,
    view,
)


class _Terms(NamedTuple):
    covariance: Float[Array, "candidates references"]
    variance: Float[Array, "candidates"]
    worth: Float[Array, "candidates"]
    projection: Float[Array, "candidates answers"]


def _doubt(posterior: Posterior, at: View) -> Array:
    """The chance that two draws of the label differ: at least 1%, and 1 until there are two classes."""
    probs = jnp.exp(class_log_probs(posterior, at, SHARPNESS))
    return jnp.where(posterior.seen.sum() > 1, jnp.maximum(1 - (probs * probs).sum(1), 0.01), 1)


def _chance(relevance: Array) -> Array:
    """The relevance, less what the noise leaves of it on a row that is known to be irrelevant."""
    return jnp.maximum((relevance - RELEVANCE_NOISE) / (1 - RELEVANCE_NOISE), 1e-4)


def _terms(x: Points, posterior: Posterior, references: Columns, reference_projection: Array) -> _Terms:
    at = view(posterior, x)
    covariance = prior_covariance(posterior.settings, x, references) - matmul(at.projection, reference_projection.T)
    return _Terms(covariance, at.deviation**2, _chance(at.relevance) * jnp.sqrt(_doubt(posterior, at)), at.projection)


def _gain(terms: _Terms, importance: Array) -> Array:
    return matmul(terms.covariance**2, importance) / terms.variance * terms.worth


def _importance(posterior: Posterior, references: Columns, targets: int) -> tuple[Array, Array]:
    at = view(posterior, references.x)
    # A target point counts in full, unless the answers have shown its neighbourhood to be irrelevant.
    kept = _chance(jnp.minimum(at.relevance / references.x[:, -1], 1)) ** 2
    weights = jnp.where(jnp.arange(len(references.x)) < targets, 2 * kept, _chance(at.relevance) * kept)
    return weights * _doubt(posterior, at) / weights.sum(), at.projection


@jit()
def ual(posterior: Posterior, pool: Points, references: Columns, targets: int) -> Float[Array, "candidates"]:
    """UAL to second order in the correlation: the variance that a label would explain where the class is in doubt.

    It is weighted by the candidate's chance of being relevant, and by the root of its own doubt. The first `targets`
    references are the target. The others are rows of the pool, which stand in for it as far as they are relevant.
    """
    importance, projection = _importance(posterior, references, targets)

    def block(x: Points, importance: Array, *shared: Any) -> Array:
        return _gain(_terms(x, *shared), importance)

    return map_blocks(block, pool, importance, posterior, references, projection, size=block_values(BLOCK) // 4)


@jit("room")
def batch_ual(
    nodes: Nodes, posterior: Posterior, pool: Points, references: Columns, targets: int, n: int, room: int, where: Array
) -> Int[Array, "room"]:
    """`n` rows, first in an array of `room`. Each is the best once the covariance has heard those before."""
    importance, projection = _importance(posterior, references, targets)

    def pick(count: Array, state: tuple) -> tuple:
        picks, free, terms, heard = state
        best = jnp.where(free, _gain(terms, importance), -1).argmax()
        prior = prior_covariance(posterior.settings, pool, columns(nodes, pool[best][None]))[:, 0]
        scale = lax.rsqrt(terms.variance[best])
        new = (prior - matmul(terms.projection, terms.projection[best]) - matmul(heard[:, best], heard)) * scale
        terms = terms._replace(
            covariance=terms.covariance - jnp.outer(new, terms.covariance[best] * scale),
            variance=jnp.maximum(terms.variance - new * new, posterior.settings[2]),
            worth=jnp.where(prior > 1 - 1e-5, 0, terms.worth),  # A copy of a pick has the same answer.
        )
        return picks.at[count].set(best), free.at[best].set(False), terms, heard.at[count].set(new)

    start = (
        jnp.zeros(room, int),
        where,
        _terms(pool, posterior, references, projection),
        jnp.zeros((room, len(pool)), pool.dtype),
    )
    return lax.fori_loop(0, n, pick, start)[0]
