"""Learning the kernel: a few steps up the gradient of the marginal likelihood, under a prior."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Bool, Float, ScalarLike

from ital_jax._compile import jit
from ital_jax._numerics import matmul
from ital_jax.gp.manifold._geometry import LENGTHSCALE, Anchors, interpolate, squared_gaps
from ital_jax.gp.manifold._kernel import Hyperparameters, Layout, Points, combine
from ital_jax.gp.manifold._posterior import inverse_root
from ital_jax.gp.manifold._tuning import Tuning

_STEPS = 16
_LEAST_NOISE = 2e-4  # Below this, a Cholesky factor in float32 can fail.


class Departures(NamedTuple):
    """How far each hyperparameter is from the centre of its prior, on a logarithmic scale."""

    views: Float[Array, "views"]
    noise: Float[Array, ""]
    lengthscale: Float[Array, ""]
    mean_weight: Float[Array, ""]
    weights: Float[Array, "columns"]
    linear: Float[Array, "columns"]
    mean_ranked: Float[Array, ""]
    ranked: Float[Array, "columns"]
    power: Float[Array, ""]
    roughness: Float[Array, ""]


def _hyperparameters(z: Departures, layout: Layout, tuning: Tuning) -> Hyperparameters:
    views = jnp.stack(tuning.views) * jnp.exp(z.views)
    smooth = tuning.mean_weight * jnp.exp(z.mean_weight + z.weights) * lax.rsqrt(layout.variance.sum() + 1e-6)
    linear = jnp.exp(z.weights + z.linear)
    linear *= lax.rsqrt((linear**2 * layout.variance).sum() + 1e-6)
    return Hyperparameters(
        views / views.sum(),
        tuning.noise * jnp.exp(z.noise) / views.sum() + _LEAST_NOISE,
        LENGTHSCALE * jnp.exp(z.lengthscale),
        smooth[layout.column],
        linear[layout.column],
        jax.nn.sigmoid(z.mean_ranked + z.ranked)[layout.column],
        1 + jnp.tanh(z.power),
        jax.nn.sigmoid(2 * z.roughness),
    )


def _negative_log_prior(z: Departures, tuning: Tuning) -> Array:
    """All is Gaussian, but that a column's weight has a heavy tail above the mean: often a few columns matter most."""
    gaussian = (
        z.views / 1.5,
        z.noise / 1.5,
        z.lengthscale / 0.5,
        z.mean_weight,
        jnp.minimum(z.weights, 0) / tuning.weight_below,
        z.linear / 0.5,
        z.mean_ranked / 1.5,
        z.ranked,
        z.power / 0.5,
        z.roughness,
    )
    heavy = 1.5 * jnp.log1p((jnp.maximum(z.weights, 0) / tuning.weight_above) ** 2 / 2).sum()
    return sum((part**2).sum() for part in gaussian) / 2 + heavy


@jit(stored=True)
def warp(y: Array, power: ScalarLike) -> Array:
    """The Yeo-Johnson transform, which makes skewed labels more nearly Gaussian.

    Args:
        y: The labels.
        power: That of the transform, from 0 to 2. With 1, nothing changes.

    Returns:
        The transformed labels.
    """
    exponent = jnp.maximum(jnp.where(y >= 0, power, 2 - power), 1e-3)
    return jnp.sign(y) * jnp.expm1(exponent * jnp.log1p(abs(y))) / exponent


def unwarp(value: Array, power: ScalarLike) -> Array:
    """The inverse of `warp`.

    Args:
        value: Transformed labels.
        power: That of the transform, from 0 to 2. With 1, nothing changes.

    Returns:
        The labels.
    """
    exponent = jnp.maximum(jnp.where(value >= 0, power, 2 - power), 1e-3)
    return jnp.sign(value) * jnp.expm1(jnp.log1p(exponent * abs(value)) / exponent)


@jit("warped", stored=True)
def learn(
    anchors: Anchors,
    layout: Layout,
    x: Points,
    targets: Float[Array, "answers outputs"],
    where: Bool[Array, "answers"],
    weight: ScalarLike,
    tuning: Tuning,
    warped: bool = False,
) -> Hyperparameters:
    """The most probable hyperparameters for the regression of `targets` on the points in `where`.

    Args:
        anchors: The points of `x` as anchors. Others may follow them.
        layout: The columns to which the features belong.
        x: The points.
        targets: What is regressed, with a row for each point.
        where: The rows that are not padding.
        weight: How many independent outputs the targets count as. With 0, the result is the centre of the prior.
        tuning: The priors.
        warped: Whether the one output is a number whose `warp` is to be learnt too.

    Returns:
        The hyperparameters.
    """
    graph = interpolate(x.places, anchors.graph[:, : len(where)])
    gaps, count = squared_gaps(x.places.coordinates, x.places.coordinates), where.sum()
    targets = jnp.where(where[:, None], targets, 0)

    def loss(z: Departures) -> Array:
        """It has the gradient of the negative log posterior, with the labels' scale at its best value.

        The slope in the Gram matrix has a closed form, which spares differentiating through a Cholesky factor.
        """
        hyper = _hyperparameters(z, layout, tuning)
        gram, values = combine(hyper, x, x, graph, gaps), warp(targets, hyper.power) if warped else targets
        root = inverse_root(*lax.stop_gradient((gram, hyper.noise)), where)
        precision = matmul(root.T, root)
        solved = lax.stop_gradient(matmul(precision, values))
        scale = lax.stop_gradient((solved * values).sum()) / jnp.maximum(count, 1) + 1e-9
        slope = precision - matmul(solved, solved.T) / scale
        misfit = ((slope * gram).sum() + hyper.noise * jnp.trace(slope)) / 2
        if warped:
            stretch = (hyper.power - 1) * (jnp.sign(targets) * jnp.log1p(abs(targets))).sum()
            misfit += (solved * values).sum() / scale - stretch
        return weight * misfit + _negative_log_prior(z, tuning)

    def adam(state: tuple, step: Array) -> tuple[tuple, None]:
        z, mean, square = state
        gradient = jax.grad(lambda z: loss(unravel(z)))(z)
        gradient = jnp.where(jnp.isfinite(gradient), gradient, 0)
        mean, square = 0.6 * mean + 0.4 * gradient, 0.8 * square + 0.2 * gradient**2
        # The constant keeps steps small where the gradient is, so that the last ones settle.
        move = mean / (1 - 0.6 ** (step + 1)) / (jnp.sqrt(square / (1 - 0.8 ** (step + 1))) + 0.3)
        return (z - tuning.step * jnp.minimum(1, 2 - 2 * step / _STEPS) * move, mean, square), None

    one, each = jnp.zeros((), graph.dtype), jnp.zeros_like(layout.variance)
    start, unravel = ravel_pytree(
        Departures(jnp.zeros(len(tuning.views), graph.dtype), one, one, one, each, each, one, each, one, one)
    )
    z = lax.scan(adam, (start, start, start), jnp.arange(_STEPS, dtype=start.dtype))[0][0]
    return _hyperparameters(unravel(z), layout, tuning)
