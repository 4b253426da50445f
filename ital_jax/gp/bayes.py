"""The classifier as a NumPyro model, with priors on its hyperparameters, under NUTS or SVI.

`y` is one row of labels in {0, 1}, or a row for each of several latents that share the kernel. Results then have a
leading axis over the latents, as in `gp.one_vs_rest`. Other labels get a `ValueError`, as in `gp.fit`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray, Shaped
from numpyro.infer import MCMC, NUTS, SVI, Trace_ELBO, init_to_median
from numpyro.infer.autoguide import AutoMultivariateNormal

from ital_jax._compile import jit
from ital_jax._linalg import eigh, masked_cholesky, solve_factored, solve_lower
from ital_jax._numerics import matmul
from ital_jax.gp._ep import Gram, Mask, training_points, training_set
from ital_jax.gp._kernels import Kernel, Points, takes_kernel
from ital_jax.gp._labels import binary_labels
from ital_jax.gp._posterior import Posterior, as_points, both_labels
from ital_jax.gp._probit import log_cdf
from ital_jax.gp._sampling import prior_draws, with_basis

Labels = Shaped[Array, "*latents labels"]


class Draws(NamedTuple):
    """Posterior draws of the standardised log-hyperparameters, and of the whitened latent values at `x`."""

    kernel: Kernel
    x: Points
    where: Bool[Array, "labels"]
    scales: Float[Array, "draws hyperparameters"]
    whitened: Float[Array, "draws *latents labels"]


def _cholesky(kernel: Kernel, x: Points, where: Mask) -> Gram:
    gram = kernel(x, x)
    jitter = jnp.finfo(x.dtype).eps ** 0.5 * gram.diagonal().mean()
    return masked_cholesky(gram, jitter, where)


@takes_kernel
@binary_labels
def model(
    kernel: Kernel, x: Points, y: Labels, where: Mask | None = None, used: Array | None = None, learn: bool = True
) -> None:
    """(2.32), with log-normal priors centred on the scales of `kernel` if `learn`.

    Args:
        kernel: The prior's covariance, such as `gp.rbf()`, or a function of two points.
        x: The labelled points, shaped `[labels, features]`.
        y: Their labels, each 0 or 1; or a row of such labels for each latent.
        where: The real rows of `x`. The others are padding.
        used: The latents that count. By default, all.
        learn: Whether the kernel's scales are uncertain too.

    Raises:
        ValueError: If a label is not 0 or 1.
    """
    x, signs = training_set(x, y, where)
    if learn and kernel.count_hyperparameters():
        scales = numpyro.sample("scales", dist.Normal(jnp.zeros(kernel.count_hyperparameters(), x.dtype)).to_event())
        kernel = kernel.rescaled(jnp.asarray(scales))
    whitened = numpyro.sample("whitened", dist.Normal(jnp.zeros_like(signs)).to_event())
    f = matmul(whitened, _cholesky(kernel, *training_points(x, where)).T)
    counted = (signs != 0) if used is None else (signs != 0) & used[:, None]
    numpyro.factor("y", log_cdf(signs * f).sum(where=counted))


def _collect(kernel: Kernel, x: Points, where: Mask | None, found: dict[str, Array]) -> Draws:
    whitened = found["whitened"]
    scales = found.get("scales", jnp.zeros((len(whitened), kernel.count_hyperparameters()), whitened.dtype))
    return Draws(kernel, *training_points(x, where), scales, whitened)


@takes_kernel
@binary_labels
@jit("draws", "warmup", "learn")
def nuts(
    key: PRNGKeyArray,
    kernel: Kernel,
    x: Points,
    y: Labels,
    *,
    where: Mask | None = None,
    used: Array | None = None,
    learn: bool = True,
    draws: int = 1000,
    warmup: int = 300,
) -> Draws:
    """Draws from `model` by one chain of NUTS.

    Args:
        key: The source of randomness.
        kernel: The prior's covariance, such as `gp.rbf()`, or a function of two points.
        x: The labelled points, shaped `[labels, features]`.
        y: Their labels, each 0 or 1; or a row of such labels for each latent.
        where: The real rows of `x`. The others are padding.
        used: The latents that count. By default, all.
        learn: Whether the kernel's scales are uncertain too.
        draws: How many draws to keep.
        warmup: The steps that adapt the sampler, and are not kept.

    Returns:
        The draws.

    Raises:
        ValueError: If a label is not 0 or 1.
    """
    chain = MCMC(NUTS(model, init_strategy=init_to_median), num_warmup=warmup, num_samples=draws, progress_bar=False)
    with jax.default_matmul_precision("highest"):
        chain.run(key, kernel, x, y, where, used, learn)
    return _collect(kernel, x, where, chain.get_samples())


@takes_kernel
@binary_labels
@jit("draws", "steps", "learn")
def svi(
    key: PRNGKeyArray,
    kernel: Kernel,
    x: Points,
    y: Labels,
    *,
    where: Mask | None = None,
    used: Array | None = None,
    learn: bool = True,
    draws: int = 1000,
    steps: int = 1000,
) -> Draws:
    """Draws from a full-rank Gaussian guide, fitted to `model` by SVI.

    Args:
        key: The source of randomness.
        kernel: The prior's covariance, such as `gp.rbf()`, or a function of two points.
        x: The labelled points, shaped `[labels, features]`.
        y: Their labels, each 0 or 1; or a row of such labels for each latent.
        where: The real rows of `x`. The others are padding.
        used: The latents that count. By default, all.
        learn: Whether the kernel's scales are uncertain too.
        draws: How many draws to keep.
        steps: The steps of Adam that fit the guide.

    Returns:
        The draws.

    Raises:
        ValueError: If a label is not 0 or 1.
    """
    fit_key, draw_key = jax.random.split(key)
    guide = AutoMultivariateNormal(model, init_loc_fn=init_to_median, init_scale=0.3)
    optimizer = numpyro.optim.Adam(lambda step: 0.03 * (1 - step / steps) ** 2)
    inference = SVI(model, guide, optimizer, Trace_ELBO(8))
    with jax.default_matmul_precision("highest"):
        fitted = inference.run(fit_key, steps, kernel, x, y, where, used, learn, progress_bar=False)
        return _collect(kernel, x, where, guide.sample_posterior(draw_key, fitted.params, sample_shape=(draws,)))


@jit()
def gaussian(draws: Draws) -> Posterior:
    """The Gaussian with the moments of the whitened draws, under the mean log-hyperparameters.

    Args:
        draws: What `nuts` or `svi` returns.

    Returns:
        A posterior that the closed forms of `gp` take.
    """
    if draws.whitened.ndim == 3:
        return jax.vmap(lambda whitened: gaussian(draws._replace(whitened=whitened)), 1)(draws.whitened)
    kernel = draws.kernel.rescaled(draws.scales.mean(0))
    whiten = solve_lower(_cholesky(kernel, draws.x, draws.where), jnp.diag(draws.where.astype(draws.x.dtype)))
    mean = draws.whitened.mean(0)
    centred = draws.whitened - mean
    values, vectors = eigh(jnp.eye(len(mean), dtype=mean.dtype) - matmul(centred.T, centred) / len(centred))
    root = matmul((vectors * jnp.sqrt(abs(values))).T, whiten)
    return Posterior(kernel, draws.x, matmul(mean, whiten), root, jnp.where(values < 0, -1, 1).astype(mean.dtype))


@jit("n", "features")
def latent_samples(
    key: PRNGKeyArray, draws: Draws, x: Points, n: int, *, features: int = 128, basis: Points | None = None
) -> Float[Array, "*latents n points"]:
    """f(x) under `n` evenly spaced draws, each with its own hyperparameters. One key gives one set of functions.

    `features` and `basis` are as in `gp.latent_samples`.

    Args:
        key: The source of randomness.
        draws: What `nuts` or `svi` returns.
        x: The points, shaped `[points, features]`.
        n: How many functions to draw.
        features: How many random features approximate the prior.
        basis: Only for a kernel that is a user's function; see `gp.latent_samples`.

    Returns:
        A row for each function.
    """
    labels, x, basis = len(draws.x), as_points(draws.x, x), with_basis(draws.x, basis)

    def one(draw: tuple[PRNGKeyArray, Array]) -> Array:
        draw_key, index = draw
        kernel, whitened = draws.kernel.rescaled(draws.scales[index]), draws.whitened[index].reshape(-1, labels).T
        cholesky = _cholesky(kernel, draws.x, draws.where)
        prior = prior_draws(draw_key, kernel, jnp.vstack([draws.x, x]), whitened.shape[1], features, basis)
        weights = solve_factored(cholesky, matmul(cholesky, whitened) - prior[:labels]) * draws.where[:, None]
        return (prior[labels:] + matmul(kernel(x, draws.x), weights)).T.reshape(*draws.whitened.shape[1:-1], -1)

    return jnp.moveaxis(lax.map(one, (jax.random.split(key, n), jnp.arange(n) * len(draws.scales) // n)), 0, -2)


@jit("n")
def samples(
    key: PRNGKeyArray, draws: Draws, x: Points, n: int, *, basis: Points | None = None
) -> Float[Array, "*latents n points 2"]:
    """The labels' log-probabilities under `latent_samples`, in the form that `scores` takes.

    Args:
        key: The source of randomness.
        draws: What `nuts` or `svi` returns.
        x: The points, shaped `[points, features]`.
        n: How many functions to draw.
        basis: Only for a kernel that is a user's function; see `gp.latent_samples`.

    Returns:
        Log-probabilities of both labels, for each function and point.
    """
    return both_labels(latent_samples(key, draws, x, n, basis=basis))
