"""GP regression under the learnt kernel: exact for up to 2,048 labels, and through that many of them beyond."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray, ScalarLike

from ital_jax._compile import jit
from ital_jax._linalg import masked_cholesky, solve_lower
from ital_jax._numerics import matmul
from ital_jax.gp._kernels import matern, rbf
from ital_jax.gp._sampling import prior_draws
from ital_jax.gp.manifold._geometry import Anchors, Nodes, interpolate
from ital_jax.gp.manifold._kernel import Fixed, Hyperparameters, Points, covariance, features, variance

EXACT = 2048  # the most labels of an exact fit, and the inducing points of a larger one
_JITTER = 1e-3


class Posterior(NamedTuple):
    """With k the kernel against `basis`, the mean is k · weights, and the variance is the prior's less |root k|²."""

    hyper: Hyperparameters
    basis: Fixed
    weights: Float[Array, "basis outputs"]
    root: Float[Array, "basis basis"]


class Marginals(NamedTuple):
    """The prediction at some points. `deviation` includes the noise, and is in units of the prior's."""

    mean: Float[Array, "points outputs"]
    deviation: Float[Array, "points"]


def inverse_root(gram: Array, noise: ScalarLike, where: Array) -> Array:
    """The inverse of the noisy Gram matrix's Cholesky factor, with zeros outside `where`.

    Args:
        gram: The covariance of the points.
        noise: What is added to its diagonal.
        where: The rows that are not padding.

    Returns:
        A lower triangular matrix.
    """
    return solve_lower(masked_cholesky(gram, noise, where), jnp.diag(where.astype(gram.dtype)))


@jit(stored=True)
def fit(
    anchors: Anchors,
    hyper: Hyperparameters,
    x: Points,
    targets: Float[Array, "answers outputs"],
    where: Bool[Array, "answers"],
) -> tuple[Posterior, Marginals]:
    """The posterior given the rows in `where`, and the prediction of each of the first `EXACT` rows from the others.

    `anchors` are those first rows. If there are more, their number must be a multiple of `EXACT`, and the first should
    be a random sample.

    Args:
        anchors: What `anchor` returns for the labelled points.
        hyper: The kernel's parameters, as from `learn`.
        x: The points.
        targets: What is regressed, with a row for each point.
        where: The rows that are not padding.

    Returns:
        The posterior, and the left-out predictions.
    """
    first = jax.tree.map(lambda part: part[:EXACT], x)
    basis, targets = Fixed(first, anchors), jnp.where(where[:, None], targets, 0)
    gram = covariance(hyper, first, basis)
    if len(where) > EXACT:
        return _fit_through_basis(hyper, basis, gram, x, targets, where)
    root = inverse_root(gram, hyper.noise, where)
    weights, precision = matmul(root.T, matmul(root, targets)), jnp.maximum((root**2).sum(0), 1e-6)
    left_out = Marginals(targets - weights / precision[:, None], lax.rsqrt(precision))
    return Posterior(hyper, basis, weights, root), left_out


def _fit_through_basis(
    hyper: Hyperparameters, basis: Fixed, gram: Array, x: Points, targets: Array, where: Array
) -> tuple[Posterior, Marginals]:
    """Bayesian linear regression on the basis's whitened kernel features. What those miss counts as noise (FITC)."""
    whiten, eye = inverse_root(gram, _JITTER, where[:EXACT]), jnp.eye(EXACT, dtype=gram.dtype)

    def whitened(x: Points, where: Array) -> tuple[Array, Array]:
        features = matmul(covariance(hyper, x, basis), whiten.T)
        noise = hyper.noise + _JITTER + jnp.maximum(variance(hyper, x) - (features**2).sum(1), 0)
        return features * (where * lax.rsqrt(noise))[:, None], jnp.sqrt(noise)

    def add(sums: tuple, block: tuple) -> tuple[tuple, None]:
        def more() -> tuple:
            features, spread = whitened(block[0], block[2])
            return sums[0] + matmul(features.T, features), sums[1] + matmul(features.T, block[1] / spread[:, None])

        return lax.cond(block[2].any(), more, lambda: sums), None

    blocks = jax.tree.map(lambda part: part.reshape(-1, EXACT, *part.shape[1:]), (x, targets, where))
    precision, pull = lax.scan(add, (eye, jnp.zeros_like(targets[:EXACT])), blocks)[0]
    root = inverse_root(precision, 0.0, jnp.ones(EXACT, bool))
    left = matmul(root.T, root)
    mean = matmul(left, pull)
    explained = matmul(masked_cholesky(eye - left, 1e-5, where[:EXACT]).T * where[:EXACT], whiten)
    features, spread = whitened(basis.points, where[:EXACT])
    kept = jnp.maximum(1 - (matmul(features, root.T) ** 2).sum(1), 1e-4)
    residuals = targets[:EXACT] - matmul(features, mean) * spread[:, None]
    left_out = Marginals(targets[:EXACT] - residuals / kept[:, None], spread * lax.rsqrt(kept))
    return Posterior(hyper, basis, matmul(whiten.T, mean), explained), left_out


def marginals(posterior: Posterior, x: Points) -> tuple[Marginals, Float[Array, "points basis"]]:
    """The prediction, and a projection whose products are the covariance that the labels have explained.

    Args:
        posterior: The first result of `fit`.
        x: The points.

    Returns:
        The prediction, and the projection.
    """
    hyper, prior = posterior.hyper, covariance(posterior.hyper, x, posterior.basis)
    projection = matmul(prior, posterior.root.T)
    deviation = jnp.sqrt(jnp.maximum(variance(hyper, x) - (projection**2).sum(1), 0) + hyper.noise)
    return Marginals(matmul(prior, posterior.weights), deviation), projection


@jit("n", stored=True)
def errors(key: PRNGKeyArray, posterior: Posterior, node_root: Nodes, x: Points, n: int) -> Float[Array, "points n"]:
    """Draws of the latent function less its mean, by Matheron's rule. One key gives the same functions for any `x`.

    Args:
        key: The source of randomness.
        posterior: The first result of `fit`.
        node_root: A square root of the graph's kernel.
        x: The points.
        n: How many functions to draw.

    Returns:
        A column for each function.
    """
    hyper, keys, size = posterior.hyper, jax.random.split(key, 7), len(posterior.root)
    both = jax.tree.map(lambda *parts: jnp.concatenate(parts), posterior.basis.points, x)
    values = features(hyper, both)

    def normal(key: PRNGKeyArray, rows: int) -> Array:
        return jax.random.normal(key, (rows, n), values.dtype)

    views = (
        interpolate(both.places, matmul(node_root, normal(keys[0], len(node_root)))),
        prior_draws(keys[1], matern(hyper.lengthscale, 1.0, 1.5), both.places.coordinates, n, 512),
        prior_draws(keys[2], matern(1.0, hyper.roughness, 1.5), values * hyper.smooth, n, 256)
        + prior_draws(keys[6], rbf(1.0, 1 - hyper.roughness), values * hyper.smooth, n, 256),
        matmul(values * hyper.linear, normal(keys[3], values.shape[1])),
        normal(keys[4], 1),
    )
    prior: Any = sum(jnp.sqrt(share) * view for share, view in zip(hyper.views, views, strict=True))
    observed = prior[:size] + jnp.sqrt(hyper.noise) * normal(keys[5], size)
    return prior[size:] - matmul(marginals(posterior, x)[1], matmul(posterior.root, observed))
