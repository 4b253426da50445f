"""More than two classes: one probit latent for each class against the rest, all with one kernel.

The posteriors are stacked on a leading axis. An answer is read as one binary label for each latent, and the latents are
independent, so information adds over them. `used` marks the latents that count, so that their number can be padded.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ital_jax._compile import jit
from ital_jax.gp import _ep, _ial, _information, _posterior, _sampling, _ual
from ital_jax.gp._kernels import Kernel, Points, takes_kernel
from ital_jax.gp._posterior import Posterior, Scores
from ital_jax.gp._probit import log_cdf

Used = Bool[Array, "classes"] | None


@takes_kernel
@jit("classes")
def fit(
    kernel: Kernel,
    x: Points,
    y: Int[Array, "labels"],
    classes: int,
    *,
    where: _ep.Mask | None = None,
    sites: Float[Array, "classes 2 labels"] | None = None,
) -> Posterior:
    """`gp.fit` for each class, given labels from 0 to `classes` − 1.

    Args:
        kernel: The prior's covariance, such as `gp.rbf()`, or a function of two points.
        x: The labelled points, shaped `[labels, features]`.
        y: Their classes.
        classes: How many classes there are.
        where: The real rows of `x`. The others are padding.
        sites: Those of an earlier posterior, from which EP starts.

    Returns:
        The latents' posteriors, stacked.
    """
    return lax.map(lambda one: _ep.fit(kernel, x, y == one[0], where=where, sites=one[1]), (jnp.arange(classes), sites))


def normalize(log_positive: Float[Array, "classes ..."], used: Used = None) -> Float[Array, "... classes"]:
    """Log-probabilities in proportion to each latent's probability of a positive label.

    Args:
        log_positive: Each latent's log-probability of the label 1, with the latents first.
        used: The latents that count. By default, all.

    Returns:
        The same values, normalised, with the classes last.
    """
    return jax.nn.log_softmax(jnp.moveaxis(log_positive, 0, -1), where=used)


@jit()
def log_probs(posteriors: Posterior, x: Points, *, used: Used = None) -> Float[Array, "points classes"]:
    """The prediction.

    Args:
        posteriors: What `fit` returns.
        x: The points, shaped `[points, features]`.
        used: The latents that count. By default, all.

    Returns:
        Each point's log-probability of each class.
    """
    return normalize(_each(lambda one: _posterior.log_probs(one, x)[:, 1], posteriors, used), used)


@jit("n")
def samples(
    key: PRNGKeyArray, posteriors: Posterior, x: Points, n: int, *, used: Used = None, basis: Points | None = None
) -> Float[Array, "n points classes"]:
    """Log-probabilities under `n` draws of all the latents. `basis` is as in `gp.latent_samples`.

    Args:
        key: The source of randomness.
        posteriors: What `fit` returns.
        x: The points, shaped `[points, features]`.
        n: How many functions to draw.
        used: The latents that count. By default, all.
        basis: Only for a kernel that is a user's function; see `gp.latent_samples`.

    Returns:
        Samples as `scores` takes them.
    """
    keys = jax.random.split(key, len(posteriors.x))
    return normalize(
        log_cdf(lax.map(lambda one: _sampling.latent_samples(*one, x, n, basis=basis), (keys, posteriors))), used
    )


@jit()
def bald(posteriors: Posterior, pool: Points, *, used: Used = None) -> Scores:
    """The sum of each latent's `gp.bald`.

    Args:
        posteriors: What `fit` returns.
        pool: The candidates, shaped `[candidates, features]`.
        used: The latents that count. By default, all.

    Returns:
        One score for each candidate, in nats.
    """
    return _each(lambda one: _information.bald(one, pool), posteriors, used).sum(0)


@jit()
def ual(posteriors: Posterior, pool: Points, target: Points, *, used: Used = None) -> Scores:
    """The sum of each latent's `gp.ual`.

    Args:
        posteriors: What `fit` returns.
        pool: The candidates, shaped `[candidates, features]`.
        target: The points whose predictions matter.
        used: The latents that count. By default, all.

    Returns:
        One score for each candidate, in nats.

    Raises:
        ValueError: If the target is empty, or the features do not match.
    """
    return _each(lambda one: _ual.ual(one, pool, target), posteriors, used).sum(0)


@jit()
def ial(posteriors: Posterior, pool: Points, target: Points, *, used: Used = None) -> Scores:
    """The fall in the latents' summed normalisers under the worst class, which is 1 for its latent and 0 for others.

    Args:
        posteriors: What `fit` returns.
        pool: The candidates, shaped `[candidates, features]`.
        target: The points whose predictions matter.
        used: The latents that count. By default, all.

    Returns:
        One score for each candidate.

    Raises:
        ValueError: If the target is empty, or the features do not match.
    """
    falls = _each(
        lambda one: _ial.normalizer_now(one, target) - _ial.ial_normalizer(one, pool, target), posteriors, used
    )
    switch = (falls[..., 1] - falls[..., 0]).T
    return falls[..., 0].sum(0) + switch.min(1, where=used, initial=jnp.inf)


def _each(function: Callable[[Posterior], Array], posteriors: Posterior, used: Used) -> Array:
    """`function` of each latent in turn, and zeros for those that are not used."""
    if used is None:
        return lax.map(function, posteriors)

    def nothing(one: Posterior) -> Array:
        return jnp.zeros_like(jax.eval_shape(function, one))

    return lax.map(lambda one: lax.cond(one[0], function, nothing, one[1]), (used, posteriors))
