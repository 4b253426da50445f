"""Exact GP regression, y = f(x) + noise, and its criteria in closed form.

Below, v is the posterior variance of f, c its covariance between a candidate x and a target point u, and σ² the noise
variance. No criterion depends on the labels' values, so a whole batch can be chosen before any is known. The prior's
mean is 0: centre the labels first.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, ScalarLike

from ital_jax._checks import check_count, check_name, check_shape
from ital_jax._compile import jit
from ital_jax._eager import is_traced
from ital_jax._linalg import masked_cholesky, solve_lower
from ital_jax._numerics import matmul, mean_down
from ital_jax.gp import _posterior
from ital_jax.gp._ep import Mask, training_points
from ital_jax.gp._hyper import climb
from ital_jax.gp._kernels import Kernel, KernelLike, LogScales, Points, as_kernel
from ital_jax.gp._posterior import Marginals, Scores, map_pairs, marginals
from ital_jax.gp._sampling import posterior_draws
from ital_jax.select import greedy

Values = Float[Array, "points"]
Pairs = Float[Array, "targets candidates"]

_NOISE_SPREAD = 2.0  # the prior's standard deviation of the logarithm of the noise variance


class Posterior(NamedTuple):
    """The posterior of f, which `gp.latent` and `gp.covariance` take; the noise variance; and log p(y | x)."""

    latent: _posterior.Posterior
    noise: Float[Array, ""]
    log_marginal: Float[Array, ""]

    @property
    def kernel(self) -> Kernel:
        """The prior's kernel."""
        return self.latent.kernel


@jit()
def bald(posterior: Posterior, pool: Points) -> Scores:
    """BALD in nats: I(y_x; f) = ½ log(1 + v_x / σ²). It ranks candidates as maximum uncertainty does.

    Args:
        posterior: What `fit` returns.
        pool: The candidates, shaped `[candidates, features]`.

    Returns:
        One score for each candidate, in nats.
    """
    return jnp.log1p(_posterior.latent(posterior.latent, pool)[1] / posterior.noise) / 2


@jit()
def ual(posterior: Posterior, pool: Points, target: Points) -> Scores:
    """UAL in nats: the mean over the target of I(y_x; y_u) = −½ log(1 − c² / ((v_x + σ²)(v_u + σ²))).

    Args:
        posterior: What `fit` returns.
        pool: The candidates, shaped `[candidates, features]`.
        target: The points whose predictions matter.

    Returns:
        One score for each candidate, in nats.

    Raises:
        ValueError: If the target is empty, or the features do not match.
    """
    return ial(posterior, pool, target, reduction="mean_log") / 2


@jit("reduction")
def ial(posterior: Posterior, pool: Points, target: Points, *, reduction: str = "mean") -> Scores:
    """IAL: the fall in the target's pNML normaliser Γ = 1 + v_u / σ², as a label lowers v_u by c² / (v_x + σ²).

    Args:
        posterior: What `fit` returns.
        pool: The candidates, shaped `[candidates, features]`.
        target: The points whose predictions matter.
        reduction: Over the target: "mean" (4.6), "mean_log" (4.7), which is twice `ual`, or "max" (the slides).

    Returns:
        One score for each candidate.

    Raises:
        ValueError: The reduction is unknown, or the target is empty.
    """
    check_name("reduction", reduction, ("mean", "mean_log", "max"))

    def block(x: Marginals, u: Marginals, covariance: Pairs, noise: Array) -> Scores:
        before, fall = u.variance[:, None], covariance**2 / (x.variance + noise)
        if reduction == "mean":
            return mean_down(fall) / noise
        after = jnp.maximum(before - fall, 0)
        if reduction == "max":
            return (before.max() - after.max(0)) / noise
        return mean_down(jnp.log1p(fall / (after + noise)))

    return map_pairs(block, posterior.latent, pool, target, posterior.noise)


@jit("n", "criterion")
def batch(
    posterior: Posterior,
    pool: Points,
    target: Points | None,
    n: int,
    criterion: str = "ual",
    *,
    where: Bool[Array, "candidates"] | None = None,
) -> Int[Array, "n"]:
    """`n` distinct rows of the pool, each the best given the picks before it.

    Args:
        posterior: What `fit` returns.
        pool: The candidates, shaped `[candidates, features]`.
        target: It may be None for "bald", which does not read it.
        n: How many rows to pick.
        criterion: "bald", "ual" or "ial". The picks' scores add up to the batch's joint score.
        where: The rows that may be picked. There must be at least `n`.

    Returns:
        Distinct rows of the pool, in the order in which they were picked.

    Raises:
        ValueError: The criterion is unknown or lacks its target, or the pool has fewer than `n` rows.
    """
    check_name("criterion", criterion, ("bald", "ual", "ial"))
    check_count("n", n, 1, len(pool))
    if target is None and criterion != "bald":
        raise ValueError(f"{criterion!r} needs a target")
    where = jnp.ones(len(pool), bool) if where is None else where
    check_shape("where", where, (len(pool),))
    posterior, pool, target = lax.stop_gradient((posterior, pool, target))
    latent, labels = posterior.latent, len(posterior.latent.x)

    def gains(latent: _posterior.Posterior) -> Scores:
        now = posterior._replace(latent=latent)
        return bald(now, pool) if criterion == "bald" else {"ual": ual, "ial": ial}[criterion](now, pool, target)

    def condition(latent: _posterior.Posterior, pick: Array, step: Array) -> _posterior.Posterior:
        """The pick adds one row to the inverse Cholesky factor."""
        at, slot = marginals(latent, pool[pick, None]), labels + step
        row = (-matmul(at.projection[:, 0], latent.root)).at[slot].set(1) * lax.rsqrt(at.variance + posterior.noise)
        return latent._replace(x=latent.x.at[slot].set(at.x[0]), root=latent.root.at[slot].set(row))

    filler = _posterior.as_points(latent.x, pool, "pool")[where.argmax()]  # Its rows of `root` are 0.
    x = jnp.vstack([latent.x, jnp.tile(filler, (n, 1))])
    weights, root = jnp.pad(latent.weights, (0, n)), jnp.pad(latent.root, (0, n))
    start = _posterior.Posterior(latent.kernel, x, weights, root, jnp.ones_like(weights))
    return greedy(gains, condition, start, n, where)


def fit(kernel: KernelLike, x: Points, y: Values, noise: ScalarLike, *, where: Mask | None = None) -> Posterior:
    """The exact posterior given the labels `y`. It is differentiable in the kernel, the noise, `x` and `y`.

    Args:
        kernel: The prior's covariance, such as `gp.rbf()`, or a function of two points.
        x: The labelled points, shaped `[labels, features]`.
        y: Their labels.
        noise: The variance of a label about f. If it is lost in the rounding of the kernel, it is raised to that level.
        where: The real rows. The others are padding, and may hold anything.

    Returns:
        The posterior.

    Raises:
        ValueError: The shapes disagree, a real label is not finite, or the noise is not positive.

    Examples:
        >>> from ital_jax import gp
        >>> posterior = fit(gp.rbf(), jnp.zeros((1, 1)), jnp.array([4.0]), noise=3.0)
        >>> [round(float(moment[0]), 3) for moment in predict(posterior, jnp.zeros((1, 1)))]
        [1.0, 3.75]
    """
    _check_values(y, noise, where)
    return _fit(as_kernel(kernel), x, y, noise, where)


@jit()
def _fit(kernel: Kernel, x: Points, y: Values, noise: ScalarLike, where: Mask | None) -> Posterior:
    x, where = training_points(x, where)
    check_shape("y", y, (len(x),))
    check_shape("noise", jnp.asarray(noise), ())
    y, real = jnp.where(where, y, 0).astype(x.dtype), where.astype(x.dtype)
    gram = jnp.where(where[:, None] & where, kernel(x, x), 0)
    rounding = 8 * jnp.finfo(x.dtype).eps * jnp.sqrt(real.sum()) * gram.diagonal().max(initial=0)
    noise = jnp.maximum(jnp.asarray(noise, x.dtype), rounding)
    cholesky = masked_cholesky(gram, noise, where)
    root = solve_lower(cholesky, jnp.diag(real))
    whitened = solve_lower(cholesky, y)
    log_marginal = -((whitened**2 + math.log(2 * math.pi) * real) / 2 + jnp.log(cholesky.diagonal())).sum()
    weights = solve_lower(cholesky, whitened, transposed=True)
    return Posterior(_posterior.Posterior(kernel, x, weights, root, jnp.ones_like(y)), noise, log_marginal)


def learn(
    kernel: KernelLike, x: Points, y: Values, noise: ScalarLike, *, where: Mask | None = None
) -> tuple[Kernel, Float[Array, ""]]:
    """The kernel and the noise that maximise the marginal likelihood times log-normal priors centred on those given.

    Args:
        kernel: The prior's covariance, such as `gp.rbf()`, or a function of two points.
        x: The labelled points, shaped `[labels, features]`.
        y: Their labels.
        noise: The variance of a label about f.
        where: The real rows of `x`. The others are padding.

    Returns:
        The kernel, and the noise variance.

    Raises:
        ValueError: As `fit` does.
    """
    _check_values(y, noise, where)
    return _learn(as_kernel(kernel), x, y, noise, where)


@jit()
def _learn(kernel: Kernel, x: Points, y: Values, noise: ScalarLike, where: Mask | None) -> tuple[Kernel, Array]:
    x, where = training_points(x, where)

    def rescaled(z: LogScales) -> tuple[Kernel, Array]:
        return kernel.rescaled(z[1:]), jnp.exp(_NOISE_SPREAD * z[0]) * noise

    def log_likelihood(z: LogScales) -> Array:
        kernel, noise = rescaled(z)
        return _fit(kernel, x, y, noise, where).log_marginal

    z = jnp.zeros(1 + kernel.count_hyperparameters(), x.dtype)
    return rescaled(climb(lambda z, _: (jax.grad(log_likelihood)(z), None), z, None, steps=50, growth=1.2))


def _check_values(y: ArrayLike, noise: ScalarLike, where: ArrayLike | None) -> None:
    if not is_traced(noise) and not np.all(np.isfinite(noise) & (np.asarray(noise) > 0)):
        raise ValueError(f"the noise must be a variance above 0, not {noise}")
    if not is_traced(y, where):
        labels = np.asarray(y)
        if where is not None:
            check_shape("where", np.asarray(where), labels.shape[:1])
            labels = labels[np.asarray(where, bool)]
        if not np.isfinite(labels).all():
            raise ValueError("the labels y must be finite numbers; mark rows that have none as padding, with `where`")


@jit()
def predict(posterior: Posterior, x: Points) -> tuple[Values, Values]:
    """The mean of a new label at each point, and its variance v + σ².

    Args:
        posterior: What `fit` returns.
        x: The points, shaped `[points, features]`.

    Returns:
        Two arrays, with a value for each point.
    """
    mean, variance = _posterior.latent(posterior.latent, x)
    return mean, variance + posterior.noise


@jit("n", "features")
def samples(
    key: PRNGKeyArray, posterior: Posterior, x: Points, n: int, *, features: int = 1024, basis: Points | None = None
) -> Float[Array, "n points 2"]:
    """Draws of f(x), each beside the noise variance. The same key gives the same functions for any `x`.

    Args:
        key: The source of randomness.
        posterior: What `fit` returns.
        x: The points, shaped `[points, features]`.
        n: How many functions to draw.
        features: How many random features approximate the prior.
        basis: Only for a kernel that is a user's function; see `gp.latent_samples`.

    Returns:
        Samples as `scores.gaussian_bald` and `scores.gaussian_epig` take them.
    """
    latent, (prior_key, noise_key) = posterior.latent, jax.random.split(key)
    noise = jnp.sqrt(posterior.noise) * jax.random.normal(noise_key, (len(latent.x), n), latent.x.dtype)
    draws = posterior_draws(prior_key, latent, x, matmul(latent.root, noise), features, basis)
    return jnp.stack([draws, jnp.full_like(draws, posterior.noise)], -1)
