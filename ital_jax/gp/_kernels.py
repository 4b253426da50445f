"""Kernels, as pytrees whose leaves are the hyperparameters. A length scale is one number, or one for each feature."""

import math
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ital_jax._numerics import cosine, inverse_root, matmul, squared_distances, transposed

Points = Float[Array, "points features"]


def _scaled_distances(a: Points, b: Points, scale: Array) -> Float[Array, "a b"]:
    origin = lax.stop_gradient(min(b, a, key=len)[:1].sum(0))
    return squared_distances((a - origin) * (1 / scale), transposed((b - origin) * (1 / scale)))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Stationary:
    """The Matérn family. Infinite smoothness is the RBF kernel."""

    lengthscale: ArrayLike
    variance: ArrayLike
    smoothness: float = field(metadata={"static": True})

    def __call__(self, a: Points, b: Points) -> Float[Array, "a b"]:
        squared = _scaled_distances(a, b, jnp.broadcast_to(jnp.asarray(self.lengthscale, a.dtype), a.shape[1:]))
        if self.smoothness == math.inf:
            return self.diagonal(a)[:, None] * jnp.exp(-squared / 2)
        squared = 2 * self.smoothness * jnp.maximum(squared, jnp.finfo(a.dtype).eps ** 3)
        r = squared * inverse_root(squared)
        polynomial = {0.5: jnp.ones_like(r), 1.5: 1 + r, 2.5: 1 + r + r * r / 3}[self.smoothness]
        return self.diagonal(a)[:, None] * polynomial * jnp.exp(-r)

    def diagonal(self, x: Points) -> Float[Array, "points"]:
        return jnp.full(len(x), self.variance, x.dtype)

    def features(self, key: PRNGKeyArray, x: Points, count: int) -> Float[Array, "points count"]:
        """Random Fourier features, whose products average to the kernel."""
        direction_key, radius_key = jax.random.split(key)
        frequencies = jax.random.normal(direction_key, (x.shape[1], count // 2), x.dtype)
        if self.smoothness != math.inf:  # The spectrum is Student's t with 2ν degrees of freedom.
            normals = jax.random.normal(radius_key, (round(2 * self.smoothness), count // 2), x.dtype)
            frequencies *= lax.rsqrt((normals**2).mean(0))
        turns = matmul(x / jnp.asarray(self.lengthscale, x.dtype), jnp.tile(frequencies / (2 * math.pi), 2))
        quarter = jnp.repeat(jnp.array([0, 0.25], x.dtype), count // 2)  # The second half are sines.
        return jnp.sqrt(self.diagonal(x) / (count // 2))[:, None] * cosine(turns - quarter)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Linear:
    lengthscale: ArrayLike
    variance: ArrayLike
    bias: ArrayLike

    def __call__(self, a: Points, b: Points) -> Float[Array, "a b"]:
        return matmul(self.features(None, a, 0), self.features(None, b, 0).T)

    def diagonal(self, x: Points) -> Float[Array, "points"]:
        return (self.features(None, x, 0) ** 2).sum(1)

    def features(self, key: PRNGKeyArray | None, x: Points, count: int) -> Float[Array, "points count"]:
        """The exact features, whatever `count` is."""
        columns = jnp.hstack([x / self.lengthscale, jnp.full((len(x), 1), self.bias)])
        return (jnp.sqrt(self.variance) * columns).astype(x.dtype)


Kernel = Stationary | Linear


def rbf(lengthscale: ArrayLike = 1.0, variance: ArrayLike = 1.0) -> Kernel:
    """variance · exp(−|x − x'|² / (2 lengthscale²))."""
    return matern(lengthscale, variance, math.inf)


def matern(lengthscale: ArrayLike = 1.0, variance: ArrayLike = 1.0, smoothness: float = 2.5) -> Kernel:
    """The Matérn kernel with ν = `smoothness`."""
    if smoothness not in (0.5, 1.5, 2.5, math.inf):
        raise ValueError(f"smoothness must be 0.5, 1.5, 2.5 or inf, not {smoothness}")
    return Stationary(_leaf(lengthscale), variance, smoothness)


def linear(lengthscale: ArrayLike = 1.0, variance: ArrayLike = 1.0, bias: ArrayLike = 0.0) -> Kernel:
    """variance · (x · x' / lengthscale² + bias²)."""
    return Linear(_leaf(lengthscale), variance, bias)


def _leaf(value: ArrayLike) -> ArrayLike:
    return jnp.asarray(value) if isinstance(value, list | tuple) else value
