"""Entropy and mutual information of one label: MU and BALD."""

from functools import partial

import jax.numpy as jnp

from ital_jax._compile import differentiate_as, jit, on_cpu
from ital_jax._numerics import matmul, widen, xlogx
from ital_jax._samples import Pool, Scores, Weights, check_samples, sample_weights
from ital_jax.scores._bounded import map_points
from ital_jax.scores._cpu import one_pass


def _bald(pool: Pool, weights: Weights) -> Scores:
    """I(θ; y) = H[mean p] − mean H[p] (2.14)."""
    return _entropy(pool, weights) - matmul(weights, -xlogx(jnp.exp(widen(pool))).sum(2))


def _entropy(pool: Pool, weights: Weights) -> Scores:
    """H[mean p] (2.13)."""
    return -xlogx((weights[:, None, None] * jnp.exp(widen(pool))).sum(0)).sum(1)


@jit()
def entropy(pool: Pool, *, log_weights: Weights | None = None) -> Scores:
    """Maximum uncertainty (2.13): the entropy of the mean prediction.

    Args:
        pool: Log-probabilities of the candidates' labels, under each sample.
        log_weights: The samples' weights, which need no normalising. By default they are equal.

    Returns:
        One score for each candidate, in nats.

    Raises:
        ValueError: If the shapes are not `[samples, points, classes]`, or do not match.

    Examples:
        Two equally likely models agree on the first candidate, and disagree on the second:

        >>> import jax.numpy as jnp
        >>> pool = jnp.log(jnp.array([[[0.5, 0.5], [0.9, 0.1]], [[0.5, 0.5], [0.1, 0.9]]]))
        >>> [round(float(score), 2) for score in entropy(pool)]
        [0.69, 0.69]
    """
    check_samples(pool)
    nats = on_cpu(one_pass.entropy, partial(map_points, _entropy))(pool, sample_weights(pool, log_weights))
    return as_information(nats, pool)


@jit()
def bald(pool: Pool, *, log_weights: Weights | None = None) -> Scores:
    """BALD (2.14): the information that a candidate's label holds about the model.

    Args:
        pool: Log-probabilities of the candidates' labels, under each sample.
        log_weights: The samples' weights, which need no normalising. By default they are equal.

    Returns:
        One score for each candidate, in nats.

    Raises:
        ValueError: If the shapes are not `[samples, points, classes]`, or do not match.

    Examples:
        Two equally likely models agree on the first candidate, and disagree on the second:

        >>> import jax.numpy as jnp
        >>> pool = jnp.log(jnp.array([[[0.5, 0.5], [0.9, 0.1]], [[0.5, 0.5], [0.1, 0.9]]]))
        >>> [round(float(score), 2) for score in bald(pool)]
        [0.0, 0.37]
    """
    check_samples(pool)
    nats = on_cpu(one_pass.bald, partial(map_points, _bald))(pool, sample_weights(pool, log_weights))
    return as_information(nats, pool)


def as_information(nats: Scores, pool: Pool) -> Scores:
    """In the pool's dtype, and never rounded below 0."""
    return differentiate_as(lambda nats: nats, lambda nats: jnp.maximum(nats, 0))(nats).astype(pool.dtype)
