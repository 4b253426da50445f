"""The probit likelihood Φ(y f), and its effect on one Gaussian variable."""

import math

import jax
import jax.numpy as jnp
from jax.scipy.special import erfcx
from jaxtyping import Array, ArrayLike

from ital_jax._numerics import horner, inverse_root, reciprocal, xlogx

# A minimax fit of `_excess` on [0, ∞), with a relative error of 9e-8.
_NUMERATOR = (1.0, 9.913794843, 48.22732888, 130.2944412, 173.7560657)
_DENOMINATOR = (1.0, 9.913825209, 50.2242472, 150.2263476, 262.4800998, 217.7709147)


def _excess(t: Array) -> Array:
    """φ(t) / Φ(−t) − t, for t ≥ 0. Fitting the difference itself avoids its cancellation in float32."""
    if t.dtype == jnp.float64:
        return math.sqrt(2 / math.pi) / erfcx(t / math.sqrt(2)) - t
    t = jnp.where(t > 1e6, 1e6, t)
    return horner(_NUMERATOR, t) * reciprocal(horner(_DENOMINATOR, t))


def density(z: Array) -> Array:
    """φ(z)."""
    return jnp.exp(-z * z / 2) * (2 * math.pi) ** -0.5


@jax.custom_jvp
def cdf(z: Array) -> Array:
    """Φ(z)."""
    tail = density(z) * reciprocal(abs(z) + _excess(abs(z)))
    return jnp.where(z < 0, tail, 1 - tail)


cdf.defjvps(lambda tangent, _, z: tangent * density(z))


@jax.custom_jvp
def log_cdf(z: Array) -> Array:
    """log Φ(z)."""
    lower = -z * z / 2 - jnp.log(math.sqrt(2 * math.pi) * (abs(z) + _excess(abs(z))))
    return jnp.where(z < 0, lower, jnp.log1p(-cdf(-z)))


@jax.custom_jvp
def mills(z: Array) -> tuple[Array, Array]:
    """r = φ(z) / Φ(z), and z + r."""
    excess, phi = _excess(abs(z)), density(z)
    lower = abs(z) + excess
    upper = phi * lower * reciprocal(lower - phi)
    return jnp.where(z < 0, lower, upper), jnp.where(z < 0, excess, z + upper)


@mills.defjvp
def _mills_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    r, gap = mills(*primals)
    return (r, gap), (-r * gap * tangents[0], (1 - r * gap) * tangents[0])


log_cdf.defjvps(lambda tangent, _, z: tangent * mills(z)[0])


def site(mean: Array, variance: Array, sign: ArrayLike) -> tuple[Array, Array]:
    """The precision and shift of the Gaussian site that gives a cavity N(mean, variance) the moments of Φ(sign f).

    With a variance of 0 it is the likelihood's second-order expansion at `mean`: a Newton step.
    """
    scale = sign * inverse_root(1 + variance)
    r, gap = mills(mean * scale)
    curvature = jnp.where(r * gap > 1, 1, r * gap)
    gain = reciprocal(1 + variance * (1 - curvature))
    return curvature * gain, (curvature * mean + r * (1 + variance) * scale) * gain


def binary_entropy(z: Array) -> Array:
    """The entropy of a label that is 1 with probability Φ(z)."""
    rare = cdf(-abs(z))
    return -(xlogx(rare) + (1 - rare) * jnp.log1p(-rare))
