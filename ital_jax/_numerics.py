"""Arithmetic that several layers need, in forms that are safe in float32 and quick."""

import math

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from ital_jax._compile import differentiate_as, on_cpu

# A minimax fit of (log(1 + m) − m) / m², for 1 + m from √½ to √2. The logarithm's error is 3e-8.
_LOG = (0.092266384, -0.143523037, 0.147750121, -0.165620208, 0.199744595, -0.250020585, 0.333336427, -0.499999926)
_COS = (6.52856887, -25.9675379, 60.1676153, -85.4501377, 64.9391174, -19.7392045, 1.0)  # of cos 2πt in t², to 4e-7
_ROOT_HALF = 0x3F3504F3  # √½, as the bits of a float32
_FEW_TERMS = 16
FEW_FEATURES = 8


def widen(x: ArrayLike) -> Array:
    """`x` in float32 at least."""
    x = jnp.asarray(x)
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def matmul(a: ArrayLike, b: ArrayLike) -> Array:
    """A matrix product in full precision, where accelerators would round the factors to TF32 or bfloat16."""
    return jnp.matmul(a, b, precision="highest")


def _stored(x: Float[Array, "few many"]) -> Float[Array, "few many"]:
    """Finite `x` itself, but in memory. On the CPU, XLA fuses through its own barrier but not through a product."""
    return matmul(jnp.eye(len(x), dtype=x.dtype), x)


def products(a: Float[Array, "a inner"], b: Float[Array, "inner b"]) -> Float[Array, "a b"]:
    """`matmul`, written out if it has few terms, so that it fuses with what follows and is never stored."""

    def written_out(a: Array, b: Array) -> Array:
        b = _stored(b)
        return sum((a[:, i, None] * b[i] for i in range(1, len(b))), a[:, :1] * b[0])

    fast = differentiate_as(matmul, written_out) if 0 < len(b) <= _FEW_TERMS < len(a) else matmul
    return on_cpu(fast, matmul)(a, b)


def sum_down(x: Float[Array, "*batch rows columns"]) -> Float[Array, "*batch columns"]:
    """`x.sum(-2)` as a matrix product, which the CPU does several times faster."""
    return matmul(jnp.ones((*x.shape[:-2], 1, x.shape[-2]), x.dtype), x)[..., 0, :]


def mean_down(x: Float[Array, "rows columns"]) -> Float[Array, "columns"]:
    return sum_down(x) / len(x)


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


def cosine(turns: Array) -> Array:
    """cos(2π turns). On the CPU, XLA's own cosine is not vectorised."""
    if turns.dtype != jnp.float32:
        return jnp.cos(2 * math.pi * turns)
    return horner(_COS, (turns - jnp.floor(turns + 0.5)) ** 2)


def excess_log(ratio: Array) -> Array:
    """r log r − (r − 1). The terms r − 1 sum to 0 in a KL divergence, and take the rounding error of r with them."""
    return xlogx(ratio) - (ratio - 1)


def reciprocal(x: Array) -> Array:
    """1 / x for x > 0. XLA ends a fused loop at a division or root that is used twice; `abs` is its one use."""
    return abs(1 / x)


def inverse_root(x: Array) -> Array:
    """1 / √x, likewise."""
    return abs(lax.rsqrt(x))


def horner(coefficients: tuple[float, ...], x: Array) -> Array:
    """A polynomial, given from its highest power down."""
    value = coefficients[0] * x + coefficients[1]
    for coefficient in coefficients[2:]:
        value = value * x + coefficient
    return value


def transposed(x: Float[Array, "points features"]) -> Float[Array, "features points"]:
    """`x.T`. With few features, XLA would fuse the transpose into strided reads."""
    return _stored(x.T) if x.shape[1] <= FEW_FEATURES else x.T


def squared_distances(a: Float[Array, "a features"], columns: Float[Array, "features b"]) -> Float[Array, "a b"]:
    """|a − b|², which is exactly 0 for equal points. With many features it is a product: centre the points first."""

    def norms(a: Array, columns: Array) -> Array:
        return sum_across(a * a)[:, None] + sum_across(columns.T**2)

    def by_product(a: Array, columns: Array) -> Array:
        return norms(a, columns) - 2 * matmul(a, columns)

    def exact_at_zero(a: Array, columns: Array) -> Array:
        if len(columns) <= FEW_FEATURES:
            rows = transposed(a)  # Fused with what made it, `a` would be rounded otherwise than its copy in `columns`.
            return sum(((rows[i, :, None] - columns[i]) ** 2 for i in range(len(rows))), jnp.zeros((), a.dtype))
        distances = by_product(a, columns)
        return jnp.where(distances < 8 * jnp.finfo(distances.dtype).eps * norms(a, columns), 0, distances)

    return differentiate_as(by_product, exact_at_zero)(a, columns)


def tiles(x: Array, fill: ArrayLike) -> Array:
    """The last axis, padded and cut into rows. XLA does not vectorise a flat loop that the cores share unevenly."""
    width = min(x.shape[-1], 256)
    padding = [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % width)]
    return jnp.pad(x, padding, constant_values=fill).reshape(*x.shape[:-1], -1, width)


def argmax(table: Float[Array, "tiles width"]) -> Array:
    """The flat index of the first maximum of `tiles`, which the CPU finds sooner in two steps."""
    tile = table.max(1).argmax()
    return (tile * table.shape[1] + table[tile].argmax()).astype(jnp.int32)
