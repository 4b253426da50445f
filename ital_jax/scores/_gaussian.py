"""BALD and EPIG for labels that are numbers, where each sample predicts a Gaussian.

Samples are shaped `[samples, points, 2]`: a mean, and a variance above 0. Their mixture is replaced by the Gaussian
with its moments. That is exact when the means are jointly Gaussian and the samples agree on the variances. Unlike the
information in the finite mixture itself, it does not stop at log(samples) when the noise is small.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from ital_jax._blocks import block_values, map_blocks
from ital_jax._checks import check_shape
from ital_jax._compile import jit
from ital_jax._numerics import matmul, mean_down, widen

Gaussians = Float[Array, "samples points 2"]
Scores = Float[Array, "candidates"]

_BLOCK = 2**18  # (candidate, sample) or (candidate, target point) pairs held at once


def _bald(pool: Gaussians) -> Scores:
    """½ log Var[y] − mean ½ log Var[y | sample]."""
    means, variances = widen(pool[..., 0]), widen(pool[..., 1])
    noise = variances.mean(0)
    return (jnp.log1p(means.var(0) / noise) - jnp.log(variances / noise).mean(0)) / 2


def _epig(pool: Gaussians, target: Gaussians) -> Scores:
    """The mean over the target of −½ log(1 − ρ²), where ρ is the correlation of the two labels."""
    (x, x_noise), (u, u_noise) = _standardize(pool), _standardize(target)
    squared = (matmul(u.T, x) / len(x)) ** 2
    least = jnp.maximum(x_noise, u_noise[:, None])  # 1 − ρ² is at least this, however it is rounded.
    return mean_down(jnp.log1p(squared / jnp.maximum(1 - squared, least))) / 2


def _standardize(samples: Gaussians) -> tuple[Float[Array, "samples points"], Float[Array, "points"]]:
    """The centred means in standard deviations of the label, and the share of its variance that is noise."""
    means, noise = widen(samples[..., 0]), widen(samples[..., 1]).mean(0)
    total = means.var(0) + noise
    return (means - means.mean(0)) / jnp.sqrt(total), noise / total


@jit()
def gaussian_bald(pool: Gaussians) -> Scores:
    """What each candidate's label tells about the model, in nats. It bounds the mixture's BALD from above.

    Args:
        pool: Each sample's predictive mean and variance at each candidate.

    Returns:
        One score for each candidate, in nats.

    Raises:
        ValueError: `pool` is not shaped [samples, points, 2].

    Examples:
        >>> round(float(gaussian_bald(jnp.array([[[-1.0, 1.0]], [[1.0, 1.0]]]))[0]), 4)  # ½ log 2
        0.3466
    """
    _check(pool)
    return map_blocks(_bald, pool, size=max(block_values(_BLOCK) // len(pool), 32), axis=1)


@jit()
def gaussian_epig(pool: Gaussians, target: Gaussians) -> Scores:
    """What each candidate's label tells about a target point's, in nats, on average over the target.

    Args:
        pool: Each sample's predictive mean and variance at each candidate.
        target: The same samples' at each target point.

    Returns:
        One score for each candidate, in nats.

    Raises:
        ValueError: The two are not shaped [samples, points, 2] with the same samples, or the target is empty.
    """
    _check(pool)
    check_shape("target", target, (len(pool), None, 2))
    if not target.shape[1]:
        raise ValueError("the target needs at least one point")
    return map_blocks(_epig, pool, target, size=max(block_values(_BLOCK) // max(target.shape[:2]), 128), axis=1)


def _check(pool: Gaussians) -> None:
    check_shape("pool", pool, (None, None, 2))
    if not len(pool):
        raise ValueError("the pool needs at least one sample")
