"""UAL for the GP classifier in closed form, in nats."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from ital_jax._blocks import fold
from ital_jax._compile import jit
from ital_jax._numerics import excess_log, inverse_root, mean_down, reciprocal
from ital_jax.gp._kernels import Points
from ital_jax.gp._posterior import Marginals, Posterior, Scores, map_pairs
from ital_jax.gp._probit import cdf, density


@jit()
def ual(posterior: Posterior, pool: Points, target: Points) -> Scores:
    """UAL (2.41): the mean over the target of I(y_x; y_u), exactly and with no refit.

    Args:
        posterior: What `fit` returns.
        pool: The candidates, shaped `[candidates, features]`.
        target: The points whose predictions matter.

    Returns:
        One score for each candidate, in nats.

    Raises:
        ValueError: If the target is empty, or the features do not match.

    Examples:
        Both candidates are far from any label, but only the second says something of the target:

        >>> import jax.numpy as jnp
        >>> from ital_jax import gp
        >>> posterior = gp.fit(gp.rbf(), jnp.array([[-1.0], [1.0]]), jnp.array([0, 1]))
        >>> pool, target = jnp.array([[-4.0], [4.0]]), jnp.array([[4.2]])
        >>> int(gp.ual(posterior, pool, target).argmax())
        1
    """

    def block(x: Marginals, u: Marginals, covariance: Array) -> Scores:
        correlation = covariance * lax.rsqrt(1 + u.variance)[:, None] * lax.rsqrt(1 + x.variance)
        return mean_down(_information(x.z, u.z[:, None], correlation))

    return map_pairs(block, posterior, pool, target)


def _information(a: Array, b: Array, correlation: Array) -> Array:
    """The mutual information of two labels with P(1) = Φ(a) and Φ(b), whose noisy latents have this correlation."""
    excess = _orthant_excess(a, b, correlation)
    floor = jnp.finfo(excess.dtype).tiny ** 0.2  # The gradient divides by the square of a product of two.
    total = jnp.zeros_like(excess)
    for j in (-1, 1):
        for k in (-1, 1):
            p, q = jnp.maximum(cdf(j * a), floor), jnp.maximum(cdf(k * b), floor)
            total += p * q * excess_log(jnp.maximum(1 + excess * (j / p) * (k / q), 0))
    return total


@jax.custom_jvp
def _orthant_excess(a: Array, b: Array, correlation: Array) -> Array:
    """Φ₂(a, b; ρ) − Φ(a) Φ(b), by Plackett's integral over ρ.

    Substituting ρ = 2t / (1 + t²) removes the singularity at |ρ| = 1, as ρ = sin t would, and needs no sine.
    """
    places, sizes = np.polynomial.legendre.leggauss(32 if correlation.dtype == jnp.float64 else 12)
    end = correlation / (1 + jnp.sqrt(jnp.maximum(1 - correlation**2, jnp.finfo(correlation.dtype).eps)))
    nodes, weights = jnp.asarray((places + 1) / 2, end.dtype), jnp.asarray(sizes, end.dtype)

    def term(i: Array) -> Array:
        t = nodes[i] * end
        plus, minus = 1 + t * t, 1 - t * t
        # a² + b² − 2abρ over 1 − ρ² is a² + (b − aρ)² / (1 − ρ²), which does not cancel.
        both = reciprocal(plus * minus)
        return weights[i] * jnp.exp(-(a * a + ((b * plus - 2 * a * t) * plus * both) ** 2) / 2) * minus * both

    return fold(term, len(nodes)) * end / (2 * math.pi)


@_orthant_excess.defjvp
def _orthant_excess_jvp(
    primals: tuple[Array, Array, Array], tangents: tuple[Array, Array, Array]
) -> tuple[Array, Array]:
    """The derivatives have closed forms: Φ₂'s in ρ is the bivariate density."""
    a, b, correlation = primals
    scale = inverse_root(jnp.maximum(1 - correlation**2, jnp.finfo(correlation.dtype).eps))
    given_a, given_b = (b - correlation * a) * scale, (a - correlation * b) * scale
    slopes = (
        density(a) * (cdf(given_a) - cdf(b)),
        density(b) * (cdf(given_b) - cdf(a)),
        density(a) * density(given_a) * scale,
    )
    return _orthant_excess(*primals), slopes[0] * tangents[0] + slopes[1] * tangents[1] + slopes[2] * tangents[2]
