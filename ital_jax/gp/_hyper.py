"""The most probable hyperparameters of a kernel."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Shaped

from ital_jax._compile import jit
from ital_jax._fixed_point import relax
from ital_jax.gp._ep import Mask, log_marginal, sweep, training_set
from ital_jax.gp._kernels import Kernel, LogScales, Points, takes_kernel
from ital_jax.gp._labels import binary_labels

Carry = TypeVar("Carry")


def climb(
    slope: Callable[[LogScales, Carry], tuple[LogScales, Carry]], z: LogScales, carry: Carry, steps: int, growth: float
) -> LogScales:
    """The `z` that maximises a log-likelihood under a standard normal prior, given the likelihood's `slope`.

    Resilient steps use only the gradient's signs, and so need no tuning to the number of labels. A coordinate's step
    halves when its sign turns, and otherwise grows by `growth`, up to its first size.
    """

    def step(state: tuple, _: None) -> tuple[tuple, None]:
        z, carry, sizes, last = state
        gradient, carry = slope(z, carry)
        direction = jnp.sign(gradient - z)
        sizes = jnp.where(direction * last < 0, sizes / 2, jnp.minimum(sizes * growth, 0.5))
        return (z + sizes * direction, carry, sizes, direction), None

    return lax.scan(step, (z, carry, jnp.full_like(z, 0.5), jnp.zeros_like(z)), length=steps)[0][0]


@takes_kernel
@binary_labels
@jit()
def learn_kernel(
    kernel: Kernel,
    x: Points,
    y: Shaped[Array, "*latents labels"],
    *,
    where: Mask | None = None,
    used: Array | None = None,
) -> Kernel:
    """The kernel that maximises EP's marginal likelihood times a prior centred on `kernel`.

    Several latent functions share it if `y` has a row for each; `used` then marks the rows that count.

    Args:
        kernel: The prior's covariance, such as `gp.rbf()`, or a function of two points.
        x: The labelled points, shaped `[labels, features]`.
        y: Their labels, each 0 or 1.
        where: The real rows of `x`. The others are padding.
        used: The latents that count. By default, all.

    Returns:
        A kernel of the same form, with other scales.

    Raises:
        ValueError: A label is not 0 or 1, as in `fit`.
    """
    x, signs = training_set(x, jnp.atleast_2d(y), where)
    signs = signs if used is None else signs * used[:, None]

    def log_likelihood(z: LogScales, sites: Array) -> Array:
        return jax.vmap(log_marginal, (None, 0, 0))(kernel.rescaled(z)(x, x), signs, sites).sum()

    def slope(z: LogScales, sites: Array) -> tuple[LogScales, Array]:
        gram = kernel.rescaled(z)(x, x)
        sites, _ = relax(lambda sites: jax.vmap(sweep, (None, 0, 0))(gram, signs, sites), sites, 0.02, 30)
        return jax.grad(log_likelihood)(z, sites), sites

    z, sites = jnp.zeros(kernel.count_hyperparameters(), x.dtype), jnp.zeros((len(signs), 2, len(x)), x.dtype)
    return kernel.rescaled(climb(slope, z, sites, steps=20, growth=1.0))
