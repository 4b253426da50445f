"""What kernels make of points: distances, and random features whose products average to the kernel."""

import math

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from ital_jax._linalg import cholesky, solve_lower
from ital_jax._numerics import cosine, matmul, squared_distances, transposed

Points = Float[Array, "points features"]
Features = Float[Array, "points columns"]

_FAR = 1e15  # In length scales. Coordinates stop here, so that their squares are finite in float32.


def scaled_distances(a: Points, b: Points, lengthscales: Float[Array, "features"]) -> Float[Array, "a b"]:
    """Squared distances in length scales."""
    fewer = lax.stop_gradient(min(b, a, key=len))
    # Centring saves digits. The origin is the smallest point, since an outlier would round all the others to one.
    origin = fewer[abs(fewer).sum(1).argmin()] if len(fewer) else 0
    a, b = (jnp.clip((x - origin) * (1 / lengthscales), -_FAR, _FAR) for x in (a, b))
    return squared_distances(a, transposed(b))


def fourier_features(key: PRNGKeyArray, x: Points, count: int, smoothness: float) -> Features:
    """Random Fourier features of the Matérn kernel whose length scale and variance are 1."""
    direction_key, radius_key = jax.random.split(key)
    frequencies = jax.random.normal(direction_key, (x.shape[1], count // 2), x.dtype)
    if smoothness != math.inf:  # The spectrum is Student's t with 2ν degrees of freedom.
        normals = jax.random.normal(radius_key, (round(2 * smoothness), count // 2), x.dtype)
        frequencies *= lax.rsqrt((normals**2).mean(0))
    turns = matmul(x, jnp.tile(frequencies / (2 * math.pi), 2))
    quarter = jnp.repeat(jnp.array([0, 0.25], x.dtype), count // 2)  # The second half are sines.
    return cosine(turns - quarter) * (count // 2) ** -0.5


def product_features(key: PRNGKeyArray, left: Features, right: Features, count: int) -> Features:
    """Features of the product of two kernels: every product of two columns, or a fair sample if those are too many."""
    widths = left.shape[1], right.shape[1]
    pairs, count = math.prod(widths), 4 * max(count, *widths)
    if pairs <= count:
        return (left[:, :, None] * right[:, None]).reshape(len(left), pairs)
    i, j = (  # Each column is used about equally often.
        jnp.resize(jax.random.permutation(own_key, width), (count,))
        for own_key, width in zip(jax.random.split(key), widths, strict=True)
    )
    return left[:, i] * right[:, jax.random.permutation(jax.random.fold_in(key, 2), j)] * (pairs / count) ** 0.5


def basis_features(
    key: PRNGKeyArray,
    gram: Float[Array, "basis basis"],
    covariance: Float[Array, "basis points"],
    variance: Float[Array, "points"],
    x: Points,
    count: int,
) -> Features:
    """Features of any kernel: the part of f(x) that its values on a basis explain, and noise for the rest.

    The noise is a function of the point's bits, so that a point has the same value wherever it is passed.
    """
    limits = jnp.finfo(x.dtype)
    jitter = 4 * limits.eps * gram.trace() + limits.tiny**0.5
    factor = cholesky(gram + jitter * jnp.eye(len(gram), dtype=x.dtype))
    explained = solve_lower(factor, covariance).T
    unexplained = jnp.maximum(variance - (explained**2).sum(1), limits.tiny**0.5)
    signs = jax.vmap(lambda own_key: jax.random.rademacher(own_key, (count,), x.dtype))(_point_keys(key, x))
    return jnp.hstack([explained, jnp.sqrt(unexplained / count)[:, None] * signs])


def _point_keys(key: PRNGKeyArray, x: Points) -> PRNGKeyArray:
    """A random key for each point, which equal points share."""

    def absorb(keys: PRNGKeyArray, column: Array) -> tuple[PRNGKeyArray, None]:
        return jax.vmap(jax.random.fold_in)(keys, column), None

    values = lax.stop_gradient(jnp.where(x == 0, 0, x)).astype(jnp.float32)  # −0 has other bits than 0.
    start = jnp.broadcast_to(key, (len(x), *key.shape))
    return lax.scan(absorb, start, lax.bitcast_convert_type(values, jnp.uint32).T)[0]
