"""Convolution and pooling as slices and matrix products, which the CPU runs faster than XLA's own forms."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Images = Float[Array, "batch height width channels"]


def _windows(x: Array, size: int, axis: int) -> list[Array]:
    return [jax.lax.slice_in_dim(x, i, x.shape[axis] - size + 1 + i, axis=axis) for i in range(size)]


class Conv(nn.Module):
    """A square convolution of `x * keep`, where `keep` scales whole channels. It is padded only to an even size."""

    features: int
    size: int
    by_channel: bool = False

    @nn.compact
    def __call__(self, x: Images, keep: Float[Array, "batch channels"] | None = None) -> Images:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (self.size, self.size, x.shape[3], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        x = jnp.pad(x, [(0, 0), *((0, (length - self.size + 1) % 2) for length in x.shape[1:3]), (0, 0)])
        by_channel = keep is not None and self.by_channel
        rows = jnp.concatenate(_windows(x if keep is None or by_channel else x * keep[:, None, None], self.size, 2), -1)
        if keep is not None and by_channel:
            # The output is linear in `keep`. Where `vmap` varies only the mask, each channel's share is computed once
            # and a sample costs size² times less.
            patches = jnp.concatenate(_windows(rows, self.size, 1), -1)
            patches = patches.reshape(*patches.shape[:3], -1, x.shape[3])
            shares = jnp.einsum("bhwkc,kco->cbhwo", patches, kernel.reshape(-1, *kernel.shape[2:]))
            return jnp.einsum("bc,cbhwo->bhwo", keep, shares) + bias
        strips, weights = _windows(rows, self.size, 1), kernel.reshape(self.size, -1, self.features)
        if x.shape[3] < 8:  # Too few channels for a product per row of the kernel to pay.
            strips, weights = [jnp.concatenate(strips, -1)], weights.reshape(1, -1, self.features)
        products = (strip.reshape(-1, strip.shape[3]) @ weight for strip, weight in zip(strips, weights, strict=True))
        return sum(products, bias).reshape(*strips[0].shape[:3], self.features)


def _cells(x: Images) -> Float[Array, "batch rows 2 columns 2 channels"]:
    return x.reshape(len(x), x.shape[1] // 2, 2, x.shape[2] // 2, 2, x.shape[3])


@jax.custom_jvp
def max_pool(x: Images) -> Images:
    """2 × 2 max-pooling."""
    corners = (_cells(x)[:, :, i, :, j] for i in range(2) for j in range(2))
    return functools.reduce(lambda a, b: jnp.where(a > b, a, b), corners)  # `maximum` spends time on NaN.


@max_pool.defjvp
def _max_pool_jvp(primals: tuple[Images], tangents: tuple[Images]) -> tuple[Images, Images]:
    # Transposed, this is one masked broadcast; the slices above would become four padded copies.
    largest = max_pool(*primals)
    wins = _cells(*primals) == largest[:, :, None, :, None]
    ties = sum(wins[:, :, i, :, j].astype(largest.dtype) for i in range(2) for j in range(2))
    return largest, jnp.where(wins, _cells(*tangents), 0).sum((2, 4)) / ties
