"""k-means++ seeding, and BADGE, which is that seeding among gradients."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ital_jax import select
from ital_jax._checks import check_shape
from ital_jax._compile import jit
from ital_jax._numerics import matmul
from ital_jax.baselines._common import Features, Mask, Picks, allowed_rows, squared_norms

Values = Float[Array, "points"]


def seed_centres(key: PRNGKeyArray, first: Values, distances: Callable[[Array], Values], n: int, where: Mask) -> Picks:
    """The row with the highest `first`, and then rows drawn in proportion to their squared distance from the picks."""

    def condition(carry: tuple[Values, Values], pick: Array, step: Array) -> tuple[Values, Values]:
        nearest = jnp.minimum(carry[1], distances(pick))
        # Of exponential waiting times, each is the shortest in proportion to its rate.
        return nearest / jax.random.exponential(jax.random.fold_in(key, step), first.shape, first.dtype), nearest

    return select.greedy(lambda carry: carry[0], condition, (first, jnp.full_like(first, jnp.inf)), n, where)


@jit("n")
def badge(
    key: PRNGKeyArray, pool: Features, probs: Float[Array, "points classes"], n: int, *, where: Mask | None = None
) -> Picks:
    """BADGE (Ash and others 2020): k-means++ seeding among the last layer's gradients under the predicted labels.

    A gradient is the outer product of a row's embedding and its residual, so the product of two gradients is the
    product of two small dot products, and no gradient is ever stored.

    Args:
        key: The source of the draws. The first pick is always the longest gradient.
        pool: The embeddings.
        probs: The predicted probabilities.
        n: How many rows to pick.
        where: The rows that may be picked. By default, all.

    Returns:
        Distinct rows of the pool.

    Raises:
        ValueError: If the shapes do not match, or the pool has fewer than `n` rows.

    Examples:
        The model is least sure of the last row, whose gradient is therefore the longest:

        >>> probs = jnp.array([[0.9, 0.1], [0.2, 0.8], [0.5, 0.5]])
        >>> badge(jax.random.key(0), jnp.ones((3, 2)), probs, 1).tolist()
        [2]
    """
    where = allowed_rows(pool, n, where)
    check_shape("probs", probs, (len(pool), None))
    residuals = probs - jax.nn.one_hot(probs.argmax(1), probs.shape[1], dtype=probs.dtype)
    norms = squared_norms(pool) * squared_norms(residuals)

    def distances(pick: Array) -> Values:
        return jnp.maximum(norms + norms[pick] - 2 * matmul(pool, pool[pick]) * matmul(residuals, residuals[pick]), 0)

    return seed_centres(key, norms, distances, n, where)
