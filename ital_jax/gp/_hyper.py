"""The prior over a kernel's hyperparameters, and their most probable values."""

from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Shaped

from ital_jax._compile import jit
from ital_jax._fixed_point import relax
from ital_jax.gp._ep import Mask, log_marginal, sweep, training_set
from ital_jax.gp._kernels import Kernel, Points
from ital_jax.gp._labels import binary_labels

_LENGTHSCALE_SPREAD, _VARIANCE_SPREAD = 0.5, 1.0  # standard deviations of the logarithms
_STEPS = 20


def hyperparameters(kernel: Kernel) -> int:
    return jnp.size(kernel.lengthscale) + 1


def rescale(kernel: Kernel, z: Float[Array, "hyperparameters"]) -> Kernel:
    """The kernel at `z`. A standard normal `z` gives the prior: log-normal scales, centred on those of `kernel`."""
    stretch = jnp.exp(_LENGTHSCALE_SPREAD * z[1:]).reshape(jnp.shape(kernel.lengthscale))
    return replace(
        kernel, lengthscale=kernel.lengthscale * stretch, variance=kernel.variance * jnp.exp(_VARIANCE_SPREAD * z[0])
    )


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

    Raises:
        ValueError: A label is not 0 or 1, as in `fit`.
    """
    x, signs = training_set(x, jnp.atleast_2d(y), where)
    signs = signs if used is None else signs * used[:, None]

    def gram(z: Array) -> Array:
        return rescale(kernel, z)(x, x)

    def log_posterior(z: Array, sites: Array) -> Array:
        return jax.vmap(log_marginal, (None, 0, 0))(gram(z), signs, sites).sum() - (z * z).sum() / 2

    def climb(state: tuple, _step: None) -> tuple[tuple, None]:
        # Resilient steps, which use only the gradient's signs, need no tuning to the number of labels.
        z, sites, steps, last = state
        current = gram(z)
        sites, _ = relax(lambda sites: jax.vmap(sweep, (None, 0, 0))(current, signs, sites), sites, 0.02, 30)
        direction = jnp.sign(jax.grad(log_posterior)(z, sites))
        steps = jnp.where(direction * last < 0, steps / 2, steps)
        return (z + steps * direction, sites, steps, direction), None

    z = jnp.zeros(hyperparameters(kernel), x.dtype)
    start = (z, jnp.zeros((len(signs), 2, len(x)), x.dtype), z + 0.5, z)
    return rescale(kernel, lax.scan(climb, start, length=_STEPS)[0][0])
