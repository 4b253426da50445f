"""Entropy and mutual information of one label: MU and BALD."""

import jax.numpy as jnp
from jaxtyping import Array

from ital_jax._compile import differentiate_as, jit
from ital_jax._numerics import sum_across, xlogx
from ital_jax.scores._samples import Pool, Scores, Weights, check_samples, of_means, sample_weights


@jit()
def entropy(pool: Pool, *, log_weights: Weights | None = None) -> Scores:
    """Maximum uncertainty (2.13): H[mean p], the entropy of the mean prediction. `log_weights` weighs the samples."""
    check_samples(pool)
    nats = of_means(lambda p: -sum_across(xlogx(p)), pool, sample_weights(pool, log_weights), jnp.exp)
    return as_information(nats, pool)


@jit()
def bald(pool: Pool, *, log_weights: Weights | None = None) -> Scores:
    """BALD (2.14): I(θ; y) = H[mean p] − mean H[p]. `log_weights` weighs the samples."""
    check_samples(pool)
    weights = sample_weights(pool, log_weights)
    return as_information(of_means(lambda p, plogp: sum_across(plogp - xlogx(p)), pool, weights, jnp.exp, _plogp), pool)


def _plogp(log_p: Array) -> Array:
    return jnp.exp(log_p) * jnp.where(log_p == -jnp.inf, 0, log_p)


def as_information(nats: Scores, pool: Pool) -> Scores:
    """In the pool's dtype, and never rounded below 0."""
    return differentiate_as(lambda nats: nats, lambda nats: jnp.maximum(nats, 0))(nats).astype(pool.dtype)
