"""What the criteria share: the layout of samples, and passes over them."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Inexact, PyTree

from ital_jax._blocks import LANES, block_values, fold, map_blocks, sum_rows
from ital_jax._compile import differentiate_as
from ital_jax._numerics import widen

Pool = Float[Array, "samples candidates classes"]
Target = Float[Array, "samples targets classes"]
Scores = Float[Array, "candidates"]
Weights = Float[Array, "samples"]

_PAIRS = 2**17  # (point, label) pairs that a summary holds at once


def check_samples(pool: Pool, target: Target | None = None) -> None:
    """Refuse shapes that are not `[samples, points, classes]`, or that differ between pool and target."""
    for samples in (pool,) if target is None else (pool, target):
        if samples.ndim != 3 or samples.shape[0] < 1 or samples.shape[2] < 2:
            raise ValueError(
                f"expected log-probabilities shaped [samples, points, classes] with 2 classes or more, got "
                f"{samples.shape}; for one sigmoid output p, stack log(1 - p) and log(p)"
            )
        if not jnp.issubdtype(samples.dtype, jnp.floating):
            raise ValueError(f"expected floating-point log-probabilities, got {samples.dtype}")
    if target is not None and (pool.shape[::2] != target.shape[::2] or not target.shape[1]):
        raise ValueError(
            f"the target {target.shape} needs at least one point, and the samples and classes of the pool {pool.shape}"
        )


def flat(samples: Pool) -> Float[Array, "samples pairs"]:
    """One column for each (point, label) pair."""
    return samples.reshape(len(samples), -1)


def sample_weights(pool: Pool, log_weights: Weights | None) -> Weights:
    """The samples' normalised weights: equal unless given."""
    dtype = jnp.promote_types(pool.dtype, jnp.float32)
    if log_weights is None:
        return jnp.full(len(pool), 1 / len(pool), dtype)
    if log_weights.shape != pool.shape[:1]:
        raise ValueError(f"expected one log-weight for each of {len(pool)} samples, got {log_weights.shape}")
    return jax.nn.softmax(log_weights.astype(dtype))


def of_means(
    finish: Callable[..., Array], pool: Pool, weights: Weights, *statistics: Callable[[Array], Array]
) -> Array:
    """`finish(*means)`, where each mean is that of one or two element-wise statistics, shaped [points, classes]."""

    def plain(pool: Pool, weights: Weights) -> Array:
        means = (sum_rows(lambda log_p, weight, f=f: weight * f(widen(log_p)), flat(pool), weights) for f in statistics)
        return finish(*(mean.reshape(pool.shape[1:]) for mean in means))

    def in_one_pass(pool: Pool, weights: Weights) -> Array:
        if len(statistics) == 1:
            return summarize(pool, lambda m, log_p: weights[m] * statistics[0](log_p), finish)
        # A CPU loop has one output, so two real sums would read the samples twice. One complex sum reads them once.
        return summarize(
            pool,
            lambda m, log_p: lax.complex(*(weights[m] * f(log_p) for f in statistics)),
            lambda means: finish(means.real, means.imag),
        )

    return differentiate_as(plain, in_one_pass)(pool, weights)


def summarize(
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
