"""What the criteria share: the layout of samples, and averages over them."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from ital_jax._blocks import sum_rows
from ital_jax._compile import widen

Pool = Float[Array, "samples candidates classes"]
Target = Float[Array, "samples targets classes"]
Scores = Float[Array, "candidates"]
Weights = Float[Array, "samples"]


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


def safe_log(x: Array) -> Array:
    """The logarithm, which is `-inf` at 0 with a gradient of 0."""
    return jnp.where(x == 0, -jnp.inf, jnp.log(jnp.where(x == 0, 1, x)))


def xlogx(x: Array) -> Array:
    """x log x, which is 0 at 0 with a finite gradient."""
    return x * jnp.log(jnp.where(x > jnp.finfo(x.dtype).tiny, x, 1))


def average(
    function: Callable[[Array], Array], samples: Float[Array, "samples pairs"], weights: Weights
) -> Inexact[Array, "pairs"]:
    """The weighted mean of an element-wise function over the samples."""
    return sum_rows(lambda sample, weight: weight * function(widen(sample)), samples, weights)
