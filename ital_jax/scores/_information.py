"""Entropy and mutual information of one label: MU and BALD."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from ital_jax._compile import differentiate_as, jit
from ital_jax._numerics import sum_across, xlogx
from ital_jax.scores._samples import Pool, Scores, Weights, average, check_samples, flat, sample_weights, summarize


@jit()
def entropy(pool: Pool, *, log_weights: Weights | None = None) -> Scores:
    """Maximum uncertainty (2.13): H[mean p], the entropy of the mean prediction. `log_weights` weighs the samples."""
    check_samples(pool)

    def plain(pool: Pool, weights: Weights) -> Scores:
        return sum_labels(-xlogx(average(jnp.exp, flat(pool), weights)), pool)

    def in_one_pass(pool: Pool, weights: Weights) -> Scores:
        return summarize(pool, lambda m, log_p: weights[m] * jnp.exp(log_p), lambda mean: -sum_across(xlogx(mean)))

    return as_information(differentiate_as(plain, in_one_pass)(pool, sample_weights(pool, log_weights)), pool)


@jit()
def bald(pool: Pool, *, log_weights: Weights | None = None) -> Scores:
    """BALD (2.14): I(θ; y) = H[mean p] − mean H[p]. `log_weights` weighs the samples."""
    check_samples(pool)

    def plain(pool: Pool, weights: Weights) -> Scores:
        return sum_labels(average(_plogp, flat(pool), weights) - xlogx(average(jnp.exp, flat(pool), weights)), pool)

    def in_one_pass(pool: Pool, weights: Weights) -> Scores:
        return summarize(
            pool,
            lambda m, log_p: lax.complex(weights[m] * jnp.exp(log_p), weights[m] * _plogp(log_p)),
            lambda means: sum_across(means.imag - xlogx(means.real)),
        )

    return as_information(differentiate_as(plain, in_one_pass)(pool, sample_weights(pool, log_weights)), pool)


def _plogp(log_p: Array) -> Array:
    return jnp.exp(log_p) * jnp.where(log_p == -jnp.inf, 0, log_p)


def sum_labels(terms: Array, pool: Pool) -> Scores:
    return sum_across(terms.reshape(pool.shape[1:]))


def as_information(nats: Scores, pool: Pool) -> Scores:
    """In the pool's dtype, and never rounded below 0."""
    return differentiate_as(lambda nats: nats, lambda nats: jnp.maximum(nats, 0))(nats).astype(pool.dtype)
