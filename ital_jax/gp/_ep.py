"""Expectation propagation for the probit likelihood, all sites at once (Rasmussen and Williams, section 3.6)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Shaped

from ital_jax._checks import check_shape
from ital_jax._compile import jit
from ital_jax._fixed_point import fixed_point
from ital_jax._linalg import cholesky, solve_lower
from ital_jax._numerics import matmul, widen
from ital_jax.gp._kernels import Kernel, Points, takes_kernel
from ital_jax.gp._labels import binary_labels
from ital_jax.gp._posterior import Posterior
from ital_jax.gp._probit import log_cdf, site

Sites = Float[Array, "2 labels"]  # each label's precision, and its precision times its mean
Labels = Shaped[Array, "labels"]
Mask = Bool[Array, "labels"]
Gram = Float[Array, "labels labels"]

_SWEEPS = 200


class _Gaussian(NamedTuple):
    """The prior times the sites, where L Lᵀ = I + S^½ K S^½ for site precisions S."""

    cholesky: Gram
    scale: Array  # S^½
    scaled_means: Array  # S^½ times the sites' means
    whitened: Array  # L⁻¹ times that
    variance: Array
    cavity_mean: Array
    cavity_variance: Array


def _combine(gram: Gram, sites: Sites) -> _Gaussian:
    precision, shift = sites
    active = precision > jnp.finfo(gram.dtype).tiny ** 0.5
    root = jnp.sqrt(jnp.where(active, precision, 1))
    scale, scaled_means = jnp.where(active, root, 0), jnp.where(active, shift / root, 0)
    scaled = scale[:, None] * gram
    # The second term outweighs the rounding of a huge kernel, which could otherwise leave the matrix indefinite.
    diagonal = 1 + 8 * jnp.finfo(gram.dtype).eps * precision * gram.diagonal()
    factor = cholesky(jnp.diag(diagonal) + scaled * scale)
    solved = solve_lower(factor, jnp.column_stack([scaled, scaled_means]))
    projection, whitened = solved[:, :-1], solved[:, -1]
    mean = matmul(whitened, projection)
    variance = jnp.maximum(gram.diagonal() - jnp.einsum("ij,ij->j", projection, projection, precision="highest"), 0)
    cavity_variance = variance / jnp.maximum(1 - precision * variance, 0.5 / (1 + precision * gram.diagonal()))
    cavity_mean = mean - cavity_variance * (shift - precision * mean)
    return _Gaussian(factor, scale, scaled_means, whitened, variance, cavity_mean, cavity_variance)


def sweep(gram: Gram, signs: Labels, sites: Sites) -> tuple[Sites, Sites]:
    """How far every site would move, and the units in which that matters. A sign of 0 marks padding."""
    q = _combine(gram, sites)
    updated = jnp.where(signs != 0, jnp.stack(site(q.cavity_mean, q.cavity_variance, signs)), 0)
    return updated - sites, lax.stop_gradient(jnp.stack([q.variance, jnp.sqrt(q.variance)]))


def log_marginal(gram: Gram, signs: Labels, sites: Sites) -> Float[Array, ""]:
    """EP's log p(y | x). At converged sites, its gradient in the kernel needs no gradient of the sites."""
    q = _combine(gram, sites)
    spread = 1 + q.scale**2 * q.cavity_variance
    likelihood = jnp.where(signs != 0, log_cdf(signs * q.cavity_mean * lax.rsqrt(1 + q.cavity_variance)), 0)
    correction = jnp.log(spread) + (q.scale * q.cavity_mean - q.scaled_means) ** 2 / spread
    return (likelihood + (correction - q.whitened**2) / 2 - jnp.log(q.cholesky.diagonal())).sum()


def training_points(x: Points, where: Mask | None) -> tuple[Points, Mask]:
    """The points, with a copy of a real one in each row of padding, and which rows are real."""
    check_shape("x", x, (None, None))
    x, where = widen(x), jnp.ones(len(x), bool) if where is None else jnp.asarray(where, bool)
    check_shape("where", where, x.shape[:1])
    if not len(x):
        return x, where
    return jnp.where(where[:, None], x, jnp.where(where.any(), x[where.argmax()], 0)), where


def training_set(x: Points, y: Labels, where: Mask | None) -> tuple[Points, Labels]:
    """`training_points`, and their labels as signs. Padding gets the sign 0."""
    x, where = training_points(x, where)
    check_shape("y", y, (*y.shape[:-1], len(x)))
    return x, jnp.where(y > 0, 1, -1).astype(x.dtype) * where


@takes_kernel
@binary_labels
@jit()
def fit(kernel: Kernel, x: Points, y: Labels, *, where: Mask | None = None, sites: Sites | None = None) -> Posterior:
    """The EP posterior (4.19) given labels `y` in {0, 1}. It is differentiable in the kernel and in `x`.

    To add labels without recompiling, pad `x` and `y`, mark the real rows in `where`, and pass the last posterior's
    `sites` to start from.

    Args:
        kernel: The prior's covariance, such as `gp.rbf()`, or a function of two points.
        x: The labelled points, shaped `[labels, features]`.
        y: Their labels, each 0 or 1.
        where: The real rows of `x`. The others are padding.
        sites: Those of an earlier posterior, from which EP starts.

    Returns:
        The posterior. Its `converged` says whether EP settled.

    Raises:
        ValueError: A label is not 0 or 1. Traced labels cannot be seen, and there any above 0 counts as 1.

    Examples:
        >>> import jax.numpy as jnp
        >>> from ital_jax import gp
        >>> posterior = gp.fit(gp.rbf(), jnp.array([[-1.0], [1.0]]), jnp.array([0, 1]))
        >>> bool(posterior.converged), (gp.predict(posterior, jnp.array([[-1.0], [2.0]])) > 0.5).tolist()
        (True, [False, True])
    """
    x, signs = training_set(x, y, where)
    check_shape("y", y, (len(x),))
    gram = kernel(x, x)
    start = jnp.zeros((2, len(x)), x.dtype) if sites is None else lax.stop_gradient(sites * abs(signs))
    # The posterior variance is a difference of two numbers of the prior's size, which limits its precision.
    eps = jnp.finfo(x.dtype).eps
    rounding = 8 * eps * lax.stop_gradient(gram.diagonal().max(initial=0))
    tolerance = jnp.minimum(eps**0.6 + rounding, 0.01)
    found, converged = fixed_point(lambda sites: sweep(gram, signs, sites), start, tolerance, _SWEEPS)
    converged &= rounding < 0.25  # Beyond this, the sites settle on a wrong answer.
    q = _combine(gram, found)
    root = solve_lower(q.cholesky, jnp.diag(q.scale))
    evidence = log_marginal(gram, signs, lax.stop_gradient(found))
    return Posterior(kernel, x, matmul(q.whitened, root), root, jnp.ones_like(signs), found, evidence, converged)
