"""A Gaussian posterior over the latent function, however it was found, and what it says about points."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from ital_jax._blocks import block_values, map_blocks
from ital_jax._checks import check_shape
from ital_jax._compile import differentiate_as, jit
from ital_jax._numerics import matmul
from ital_jax.gp._kernels import Kernel, Points
from ital_jax.gp._probit import cdf, log_cdf

Scores = Float[Array, "candidates"]

_BLOCK = 2**17  # (candidate, target point) or (candidate, label) pairs held at once


class Posterior(NamedTuple):
    """With k = kernel(·, x): the mean is k · weights, and the covariance is the prior's minus k rootᵀ signs root kᵀ.

    Attributes:
        kernel: The prior's covariance.
        x: The labelled points.
        sites: EP's sites, from which a later fit can start.
        log_marginal: EP's log marginal likelihood.
        converged: Whether EP settled.
    """

    kernel: Kernel
    x: Points
    weights: Float[Array, "labels"]
    root: Float[Array, "labels labels"]
    signs: Float[Array, "labels"]
    sites: Float[Array, "2 labels"] | None = None
    log_marginal: Float[Array, ""] | None = None
    converged: Bool[Array, ""] | None = None


class Marginals(NamedTuple):
    """The posterior at some points. Two `projection`s give the covariance that the labels have explained."""

    x: Points
    mean: Float[Array, "points"]
    variance: Float[Array, "points"]
    projection: Float[Array, "labels points"]

    @property
    def z(self) -> Float[Array, "points"]:
        """The probit of P(y = 1)."""
        return self.mean * lax.rsqrt(1 + self.variance)


def as_points(labelled: Points, x: Points, name: str = "points") -> Points:
    """`x`, which must have the features of the labelled points, in their dtype."""
    check_shape(name, x, (None, labelled.shape[1]))
    return x.astype(labelled.dtype)


def marginals(posterior: Posterior, x: Points) -> Marginals:
    x = as_points(posterior.x, x)
    prior = posterior.kernel(posterior.x, x)
    projection = matmul(posterior.root, prior)
    variance = posterior.kernel.diagonal(x) - matmul(posterior.signs, projection * projection)
    return Marginals(x, matmul(posterior.weights, prior), jnp.maximum(variance, 0), projection)


def cross(posterior: Posterior, a: Marginals, b: Marginals) -> Float[Array, "a b"]:
    """The posterior covariance, kept within the bound that rounding can break."""
    bound = lax.stop_gradient(jnp.sqrt(a.variance)[:, None] * jnp.sqrt(b.variance))
    value = posterior.kernel(a.x, b.x) - matmul(a.projection.T * posterior.signs, b.projection)
    return differentiate_as(lambda value, _: value, lambda value, bound: jnp.clip(value, -bound, bound))(value, bound)


def map_points(function: Callable[[Marginals], Any], posterior: Posterior, x: Points) -> Any:
    """`function` of the marginals at `x`, block by block."""
    size = max(2 * block_values(_BLOCK) // max(*posterior.x.shape, 32), 512)
    return map_blocks(lambda x, posterior: function(marginals(posterior, x)), x, posterior, size=size)


def map_pairs(function: Callable[..., Any], posterior: Posterior, pool: Points, target: Points, *shared: Array) -> Any:
    """`function(candidates, target, covariance [targets, candidates], *shared)`, on blocks of candidates."""
    if not len(target):
        raise ValueError("the target needs at least one point")

    def block(x: Points, posterior: Posterior, target: Marginals, *shared: Array) -> Any:
        candidates = marginals(posterior, x)
        return function(candidates, target, cross(posterior, target, candidates), *shared)

    size = max(block_values(_BLOCK) // max(len(target), *posterior.x.shape, 16), min(len(posterior.x), 512), 128)
    return map_blocks(block, pool, posterior, marginals(posterior, target), *shared, size=size)


@jit()
def latent(posterior: Posterior, x: Points) -> tuple[Float[Array, "points"], Float[Array, "points"]]:
    """The mean and variance of f(x).

    Args:
        posterior: What `fit` returns.
        x: The points, shaped `[points, features]`.

    Returns:
        Two arrays, with a value for each point.

    Raises:
        ValueError: If the points do not have the features of the labelled ones.
    """
    return map_points(lambda at: (at.mean, at.variance), posterior, x)


@jit()
def covariance(posterior: Posterior, a: Points, b: Points) -> Float[Array, "a b"]:
    """The covariance of f(a) and f(b).

    Args:
        posterior: What `fit` returns.
        a: Some points.
        b: Some more.

    Returns:
        A row for each of `a`, and a column for each of `b`.

    Raises:
        ValueError: If the points do not have the features of the labelled ones.
    """
    return cross(posterior, marginals(posterior, a), marginals(posterior, b))


@jit()
def predict(posterior: Posterior, x: Points) -> Float[Array, "points"]:
    """P(y = 1) = Φ(mean / √(1 + variance)) (2.36).

    Args:
        posterior: What `fit` returns.
        x: The points, shaped `[points, features]`.

    Returns:
        A probability for each point.

    Raises:
        ValueError: If the points do not have the features of the labelled ones.
    """
    return map_points(lambda at: cdf(at.z), posterior, x)


@jit()
def log_probs(posterior: Posterior, x: Points) -> Float[Array, "points 2"]:
    """log P(y = 0) and log P(y = 1).

    Args:
        posterior: What `fit` returns.
        x: The points, shaped `[points, features]`.

    Returns:
        A row of two for each point.

    Raises:
        ValueError: If the points do not have the features of the labelled ones.
    """
    return map_points(lambda at: both_labels(at.z), posterior, x)


def both_labels(z: Float[Array, "*points"]) -> Float[Array, "*points 2"]:
    return log_cdf(jnp.stack([-z, z], -1))
