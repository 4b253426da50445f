"""Arithmetic that several layers need, in forms that are safe in float32 and quick."""

import math

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from ital_jax._compile import differentiate_as

# A minimax fit of (log(1 + m) − m) / m², for 1 + m from √½ to √2. The logarithm's error is 3e-8.
_LOG = (0.092266384, -0.143523037, 0.147750121, -0.165620208, 0.199744595, -0.250020585, 0.333336427, -0.499999926)
_ROOT_HALF = 0x3F3504F3  # √½, as the bits of a float32
_FEW_TERMS = 16


def widen(x: ArrayLike) -> Array:
    """`x` in float32 at least."""
    x = jnp.asarray(x)
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def matmul(a: ArrayLike, b: ArrayLike) -> Array:
    """A matrix product in full precision, where accelerators would round the factors to TF32 or bfloat16."""
    return jnp.matmul(a, b, precision="highest")


def products(a: Float[Array, "a inner"], b: Float[Array, "inner b"]) -> Float[Array, "a b"]:
    """`matmul`, written out if it has few terms, so that it fuses with what follows and is never stored."""

    def written_out(a: Array, b: Array) -> Array:
        return sum((a[:, i, None] * b[i] for i in range(1, len(b))), a[:, :1] * b[0])

    return differentiate_as(matmul, written_out)(a, b) if 0 < len(b) <= _FEW_TERMS < len(a) else matmul(a, b)


def sum_down(x: Float[Array, "*batch rows columns"]) -> Float[Array, "*batch columns"]:
    """`x.sum(-2)` as a matrix product, which the CPU does several times faster."""
    return matmul(jnp.ones((*x.shape[:-2], 1, x.shape[-2]), x.dtype), x)[..., 0, :]


def sum_across(x: Float[Array, "rows columns"]) -> Float[Array, "rows"]:
    """`x.sum(1)`, likewise."""
    return x[:, 0] + x[:, 1] if x.shape[1] == 2 else matmul(x, jnp.ones(x.shape[1], x.dtype))


def safe_log(x: Array) -> Array:
    """The logarithm, which is `-inf` at 0 with a gradient of 0."""
    return jnp.where(x == 0, -jnp.inf, jnp.log(jnp.where(x == 0, 1, x)))


@jax.custom_jvp
def finite_log(x: Array) -> Array:
    """The logarithm of x ≥ 0, and a large negative number at 0. With no special cases it is twice as fast as `log`."""
    if x.dtype != jnp.float32:
        return jnp.log(jnp.maximum(x, jnp.finfo(x.dtype).tiny))
    bits = lax.bitcast_convert_type(abs(x), jnp.int32)
    exponent = (bits - _ROOT_HALF) >> 23
    m = lax.bitcast_convert_type(bits - (exponent << 23), x.dtype) - 1
    return exponent.astype(x.dtype) * math.log(2) + (m + m * m * horner(_LOG, m))


finite_log.defjvps(lambda tangent, _, x: tangent / jnp.where(x > jnp.finfo(x.dtype).tiny, x, jnp.inf))


@jax.custom_jvp
def xlogx(x: Array) -> Array:
    """x log x, which is 0 at 0 with a finite gradient."""
    return x * finite_log(x)


xlogx.defjvps(lambda tangent, _, x: tangent * (finite_log(x) + 1))


def excess_log(ratio: Array) -> Array:
    """r log r − (r − 1). The terms r − 1 sum to 0 in a KL divergence, and take the rounding error of r with them."""
    return xlogx(ratio) - (ratio - 1)


def horner(coefficients: tuple[float, ...], x: Array) -> Array:
    """A polynomial, given from its highest power down."""
    value = coefficients[0] * x + coefficients[1]
    for coefficient in coefficients[2:]:
        value = value * x + coefficient
    return value


def squared_distances(a: Float[Array, "a features"], b: Float[Array, "b features"]) -> Float[Array, "a b"]:
    """|a − b|² by one matrix product, and 0 where that is within its rounding. Centre the points first."""
    norms = (a * a).sum(1)[:, None] + (b * b).sum(1)
    distances = norms - 2 * matmul(a, b.T)
    return jnp.where(distances < 8 * jnp.finfo(distances.dtype).eps * norms, 0, distances)
