"""Means and maxima over the samples that read them once, where they lie."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Inexact, PyTree

from ital_jax._blocks import LANES, block_values, fold, map_blocks, sum_rows
from ital_jax._compile import differentiate_as
from ital_jax._numerics import sum_across, widen, xlogx
from ital_jax._samples import Pool, Scores, Table, Weights, flat, sample_weights

_PAIRS = 2**17  # (point, label) pairs that a summary holds at once


def entropy(pool: Pool, weights: Weights) -> Scores:
    return _of_means(lambda p: -sum_across(xlogx(p)), pool, weights, jnp.exp)


def bald(pool: Pool, weights: Weights) -> Scores:
    def plogp(log_p: Array) -> Array:
        return jnp.exp(log_p) * jnp.where(log_p == -jnp.inf, 0, log_p)

    return _of_means(lambda p, plogp: sum_across(plogp - xlogx(p)), pool, weights, jnp.exp, plogp)


def of_moments(finish: Callable[[Table, Table], Array], pool: Pool) -> Array:
    """`finish` of the probabilities' mean and mean square."""
    return _of_means(finish, pool, sample_weights(pool, None), jnp.exp, lambda log_p: jnp.exp(log_p) ** 2)


def of_maximum(finish: Callable[[Table], Array], samples: Pool) -> Array:
    """`finish` of the greatest log-probabilities."""
    return differentiate_as(
        lambda samples: finish(widen(samples).max(0)),
        lambda samples: _summarize(samples, lambda _, log_p: log_p, finish, maximum=True),
    )(samples)


def _of_means(
    finish: Callable[..., Array], pool: Pool, weights: Weights, *statistics: Callable[[Array], Array]
) -> Array:
    """`finish(*means)`, where each mean is that of one or two element-wise statistics, shaped [points, classes]."""

    def plain(pool: Pool, weights: Weights) -> Array:
        means = (sum_rows(lambda log_p, weight, f=f: weight * f(widen(log_p)), flat(pool), weights) for f in statistics)
        return finish(*(mean.reshape(pool.shape[1:]) for mean in means))

    def in_one_pass(pool: Pool, weights: Weights) -> Array:
        if len(statistics) == 1:
            return _summarize(pool, lambda m, log_p: weights[m] * statistics[0](log_p), finish)
        # A CPU loop has one output, so two real sums would read the samples twice. One complex sum reads them once.
        return _summarize(
            pool,
            lambda m, log_p: lax.complex(*(weights[m] * f(log_p) for f in statistics)),
            lambda means: finish(means.real, means.imag),
        )

    return differentiate_as(plain, in_one_pass)(pool, weights)


def _summarize(
    samples: Pool,
    term: Callable[[Array, Array], Array],
    finish: Callable[[Inexact[Array, "points classes"]], PyTree],
    maximum: bool = False,
) -> PyTree:
    """`finish` of the sum or maximum of `term(m, samples[m])`, reading them once, where they lie."""
    count, points, classes = samples.shape

    def block(rows: Array, samples: Array) -> PyTree:
        # XLA does not vectorise a flat loop that the cores cannot share evenly, so the loop has two levels.
        size = len(rows) * classes
        shape = (len(rows), classes) if size % LANES else (size // LANES, LANES)

        def read(m: Array) -> Array:
            return term(m, widen(lax.dynamic_slice(samples, (m, rows[:1].sum() * classes), (1, size)).reshape(shape)))

        return finish(fold(read, count, maximum).reshape(len(rows), classes))

    whole = points if points * classes % LANES == 0 or points < LANES else points - points % LANES
    return map_blocks(block, jnp.arange(points), flat(samples), size=min(block_values(_PAIRS) // classes, whole))
