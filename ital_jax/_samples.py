"""The layout of posterior samples, which `scores`, `select` and `channels` share."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ital_jax._checks import check_shape

Pool = Float[Array, "samples candidates classes"]
Target = Float[Array, "samples targets classes"]
Scores = Float[Array, "candidates"]
Weights = Float[Array, "samples"]
Table = Float[Array, "candidates classes"]
Answers = Float[Array, "samples answers"]  # Each column is the log-likelihood of one hypothetical answer.
Labels = Float[Array, "targets classes samples"]  # The target's log-probabilities, with the samples last.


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
    if target is not None:
        check_shape("a target with the samples and classes of the pool", target, (len(pool), None, pool.shape[2]))
        if not target.shape[1]:
            raise ValueError("the target needs at least one point")


def flat(samples: Pool) -> Float[Array, "samples pairs"]:
    """One column for each (point, label) pair."""
    return samples.reshape(len(samples), -1)


def sample_weights(pool: Pool, log_weights: Weights | None) -> Weights:
    """The samples' normalised weights: equal unless given."""
    dtype = jnp.promote_types(pool.dtype, jnp.float32)
    if log_weights is None:
        return jnp.full(len(pool), 1 / len(pool), dtype)
    check_shape("log_weights, with one for each sample,", log_weights, (len(pool),))
    return jax.nn.softmax(log_weights.astype(dtype))
