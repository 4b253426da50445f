"""Whole functions drawn from a Gaussian posterior, for the criteria in `scores`."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ital_jax._blocks import block_values, map_blocks
from ital_jax._compile import jit
from ital_jax._numerics import matmul
from ital_jax.gp._kernels import Kernel, Points
from ital_jax.gp._posterior import Posterior, as_points, both_labels


def prior_draws(key: PRNGKeyArray, kernel: Kernel, x: Points, n: int, features: int) -> Float[Array, "points n"]:
    """`n` functions from the prior, which do not depend on the points at which they are read."""

    def block(x: Points, key: PRNGKeyArray, kernel: Kernel) -> Array:
        feature_key, weight_key = jax.random.split(key)
        basis = kernel.features(feature_key, x, features)
        return matmul(basis, jax.random.normal(weight_key, (basis.shape[1], n), x.dtype))

    return map_blocks(block, x, key, kernel, size=max(block_values(2**19) // features, 4 * n))


@jit("n", "features")
def latent_samples(
    key: PRNGKeyArray, posterior: Posterior, x: Points, n: int, *, features: int = 1024
) -> Float[Array, "n points"]:
    """`n` draws of f(x). The same key gives the same functions for any `x`.

    Each is a prior draw, made of `features` random Fourier features, corrected at the labels (Matheron's rule).
    """
    kernel, labelled, root = posterior.kernel, posterior.x, posterior.root
    x, (prior_key, noise_key) = as_points(posterior, x), jax.random.split(key)
    signed = posterior.signs[:, None] * root
    values, vectors = jnp.linalg.eigh(
        jnp.diag(posterior.signs) - matmul(matmul(signed, kernel(labelled, labelled)), signed.T)
    )
    # The symmetric root, unlike the eigenvectors, does not jump with the rounding of its matrix.
    noise_root = matmul(vectors * jnp.sqrt(jnp.maximum(values, 0)), vectors.T)
    noise = matmul(noise_root, jax.random.normal(noise_key, (len(labelled), n), x.dtype))
    at_labels, at_x = jnp.split(prior_draws(prior_key, kernel, jnp.vstack([labelled, x]), n, features), [len(labelled)])
    weights = posterior.weights[:, None] - matmul(root.T, matmul(signed, at_labels) + noise)
    return (at_x + matmul(kernel(x, labelled), weights)).T


@jit("n", "features")
def samples(
    key: PRNGKeyArray, posterior: Posterior, x: Points, n: int, *, features: int = 1024
) -> Float[Array, "n points 2"]:
    """The labels' log-probabilities under `latent_samples`."""
    return both_labels(latent_samples(key, posterior, x, n, features=features))
