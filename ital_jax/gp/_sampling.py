"""Whole functions drawn from a Gaussian posterior, for the criteria in `scores`."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ital_jax._blocks import block_values, map_blocks
from ital_jax._compile import jit
from ital_jax._linalg import eigh
from ital_jax._numerics import matmul
from ital_jax.gp._kernels import Kernel, Points
from ital_jax.gp._posterior import Posterior, as_points, both_labels


def prior_draws(
    key: PRNGKeyArray, kernel: Kernel, x: Points, n: int, features: int, basis: Points | None = None
) -> Float[Array, "points n"]:
    """`n` functions from the prior, which do not depend on the points at which they are read."""

    def block(x: Points, key: PRNGKeyArray, kernel: Kernel, basis: Points) -> Array:
        feature_key, weight_key = jax.random.split(key)
        columns = kernel.features(feature_key, x, features, basis)
        return matmul(columns, jax.random.normal(weight_key, (columns.shape[1], n), x.dtype))

    size = max(block_values(2**19) // features, 4 * n)
    return map_blocks(block, x, key, kernel, x[:0] if basis is None else basis, size=size)


def with_basis(labelled: Points, basis: Points | None) -> Points:
    """The points on which the draws of a kernel with no spectrum are exact."""
    return labelled if basis is None else jnp.vstack([labelled, as_points(labelled, basis, "basis")])


def posterior_draws(
    key: PRNGKeyArray,
    posterior: Posterior,
    x: Points,
    whitened_noise: Float[Array, "labels n"],
    features: int,
    basis: Points | None,
) -> Float[Array, "n points"]:
    """Prior draws, corrected at the labels (Matheron's rule). The labels' noise comes times `posterior.root`."""
    kernel, labelled, root = posterior.kernel, posterior.x, posterior.root
    x, n = as_points(labelled, x), whitened_noise.shape[1]
    prior = prior_draws(key, kernel, jnp.vstack([labelled, x]), n, features, with_basis(labelled, basis))
    at_labels, at_x = jnp.split(prior, [len(labelled)])
    whitened = matmul(posterior.signs[:, None] * root, at_labels) + whitened_noise
    weights = posterior.weights[:, None] - matmul(root.T, whitened)

    def correction(x: Points, kernel: Kernel, labelled: Points, weights: Array) -> Array:
        return matmul(kernel(x, labelled), weights)

    size = max(block_values(2**20) // max(len(labelled), 1), 512)
    return (at_x + map_blocks(correction, x, kernel, labelled, weights, size=size)).T


@jit("n", "features")
def latent_samples(
    key: PRNGKeyArray, posterior: Posterior, x: Points, n: int, *, features: int = 1024, basis: Points | None = None
) -> Float[Array, "n points"]:
    """`n` draws of f(x). The same key gives the same functions for any `x`.

    Args:
        key: The source of randomness.
        posterior: What `fit` returns.
        x: The points, shaped `[points, features]`.
        n: How many functions to draw.
        features: How many random features approximate the prior.
        basis: Only for a kernel that is a user's function. Its draws have the right means and variances everywhere, and
            the right covariances with the labelled points and with these. Pass the target, in every call.

    Returns:
        A row for each function.
    """
    prior_key, noise_key = jax.random.split(key)
    signed = posterior.signs[:, None] * posterior.root
    values, vectors = eigh(
        jnp.diag(posterior.signs) - matmul(matmul(signed, posterior.kernel(posterior.x, posterior.x)), signed.T)
    )
    # The symmetric root, unlike the eigenvectors, does not jump with the rounding of its matrix.
    noise_root = matmul(vectors * jnp.sqrt(jnp.maximum(values, 0)), vectors.T)
    noise = matmul(noise_root, jax.random.normal(noise_key, (len(values), n), values.dtype))
    return posterior_draws(prior_key, posterior, x, noise, features, basis)


@jit("n", "features")
def samples(
    key: PRNGKeyArray, posterior: Posterior, x: Points, n: int, *, features: int = 1024, basis: Points | None = None
) -> Float[Array, "n points 2"]:
    """The labels' log-probabilities under `latent_samples`.

    Args:
        key: The source of randomness.
        posterior: What `fit` returns.
        x: The points, shaped `[points, features]`.
        n: How many functions to draw.
        features: How many random features approximate the prior.
        basis: Only for a kernel that is a user's function; see `gp.latent_samples`.

    Returns:
        Samples as `scores` takes them.

    Examples:
        >>> import jax, jax.numpy as jnp
        >>> from ital_jax import gp
        >>> posterior = gp.fit(gp.rbf(), jnp.array([[-1.0], [1.0]]), jnp.array([0, 1]))
        >>> gp.samples(jax.random.key(0), posterior, jnp.zeros((5, 1)), 20).shape
        (20, 5, 2)
    """
    return both_labels(latent_samples(key, posterior, x, n, features=features, basis=basis))
