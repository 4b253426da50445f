"""The default criterion: the variance that a label would explain where it matters, for one row and for a batch.

This is UAL to second order in the correlation. It is a weighted reduction of variance, and is not in nats.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from ital_jax import select
from ital_jax._compile import jit
from ital_jax._numerics import matmul
from ital_jax.gp.manifold._geometry import Nodes, anchor
from ital_jax.gp.manifold._kernel import Fixed, Points, covariance
from ital_jax.gp.manifold._posterior import Posterior, marginals


class References(NamedTuple):
    """The points whose predictions matter, how much each does, and their projection from `marginals`.

    `total` is the sum of their variances times their importance. No label can explain more than that.
    """

    fixed: Fixed
    importance: Float[Array, "references"]
    projection: Float[Array, "references basis"]
    total: Float[Array, ""]


def _explained(across: Float[Array, "candidates references"], variance: Array, importance: Array) -> Array:
    """Σ_u importance(u) · Cov(f_u, f_x)² / Var(y_x)."""
    return matmul(across**2, importance) / variance


def _across(posterior: Posterior, x: Points, projection: Array, references: References) -> Array:
    return covariance(posterior.hyper, x, references.fixed) - matmul(projection, references.projection.T)


@jit(stored=True)
def variance_reduction(posterior: Posterior, x: Points, references: References) -> Float[Array, "points"]:
    """The variance that each point's label would explain at the references.

    Args:
        posterior: The first result of `fit`.
        x: The points.
        references: The points whose predictions matter.

    Returns:
        One score for each point.
    """
    at, projection = marginals(posterior, x)
    return _explained(_across(posterior, x, projection, references), at.deviation**2, references.importance)


@jit("n", stored=True)
def batch_by_variance(
    nodes: Nodes,
    posterior: Posterior,
    x: Points,
    references: References,
    worth: Float[Array, "points"],
    n: int,
    where: Bool[Array, "points"],
) -> Int[Array, "n"]:
    """`n` rows, each with the highest `variance_reduction` times `worth`, given the picks before it.

    Args:
        nodes: The kernel between the graph's nodes.
        posterior: The first result of `fit`.
        x: The points.
        references: The points whose predictions matter.
        worth: What each point's score is multiplied by.
        n: How many rows to pick.
        where: The rows that may be picked.

    Returns:
        Distinct rows of the pool, in the order in which they were picked.
    """
    at, projection = marginals(posterior, x)

    def condition(carry: tuple, pick: Array, step: Array) -> tuple:
        across, variance, earlier = carry
        picked = jax.tree.map(lambda part: part[pick][None], x)
        prior = covariance(posterior.hyper, x, Fixed(picked, anchor(nodes, picked.places)))[:, 0]
        scale = lax.rsqrt(variance[pick])
        new = (prior - matmul(projection, projection[pick]) - matmul(earlier[:, pick], earlier)) * scale
        variance = jnp.maximum(variance - new * new, posterior.hyper.noise)
        return across - jnp.outer(new, across[pick] * scale), variance, earlier.at[step].set(new)

    start = _across(posterior, x, projection, references), at.deviation**2, jnp.zeros((n, len(worth)), worth.dtype)
    return select.greedy(
        lambda carry: worth * _explained(*carry[:2], references.importance), condition, start, n, where
    )
