"""Histograms of gradient directions: image features that need no pretrained weights."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Shaped

from ital_jax._blocks import block_values, map_blocks
from ital_jax._compile import jit

_CELLS, _DIRECTIONS = 6, 12


def _pooling(length: int) -> Float[np.ndarray, "cells length"]:
    """Overlapping Gaussian windows, so that a small shift changes little."""
    offsets = (np.arange(length) + 0.5) / length * (_CELLS + 1) - np.arange(1, _CELLS + 1)[:, None]
    windows = np.exp(-2 * offsets**2)
    return (windows / windows.sum(1, keepdims=True)).astype(np.float32)


@jit()
def gradient_histograms(
    images: Shaped[Array, "images height width ..."], low: float, high: float
) -> Float[Array, "images features"]:
    """The roots of the histograms on a 6 × 6 grid, and then each cell's mean colour.

    Args:
        images: Shaped `[images, height, width]`, perhaps with channels.
        low: The value of black.
        high: The value of white.

    Returns:
        A row of features for each image.
    """
    rows, columns = _pooling(images.shape[1]), _pooling(images.shape[2])
    angles = np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False, dtype=np.float32)[:, None, None]

    def pool(planes: Array) -> Array:
        return jnp.einsum("nphw,ih,jw->npij", planes, rows, columns, precision="highest").reshape(len(planes), -1)

    def block(images: Array, low: Array, high: Array) -> Array:
        planes = jnp.moveaxis(images.reshape(*images.shape[:3], -1).astype(jnp.float32) - low, 3, 1) / (high - low)
        down, across = jnp.gradient(planes.mean(1, keepdims=True), axis=(2, 3))
        # Each gradient counts for the directions within 45° of its own.
        votes = across * np.cos(angles) + down * np.sin(angles) - 0.707 * jnp.sqrt(down**2 + across**2)
        shape = jnp.sqrt(pool(jnp.maximum(votes, 0)))
        shape /= jnp.linalg.norm(shape, axis=1, keepdims=True) + 1e-3
        return jnp.hstack([shape, pool(planes) / (2 * _CELLS * planes.shape[1] ** 0.5)])

    return map_blocks(block, images, low, high, size=block_values(2**16) // (images.shape[1] * images.shape[2]))
