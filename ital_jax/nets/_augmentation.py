"""Random changes to training images that leave their classes as they are."""

from functools import partial

import jax
import jax.numpy as jnp
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Float, PRNGKeyArray


def warp(
    key: PRNGKeyArray, images: Float[Array, "batch height width *channels"], shift: float = 0.07, bend: float = 0.2
) -> Float[Array, "batch height width *channels"]:
    """Each image under an affine map of its own, which turns, stretches, shears and moves it a little.

    Args:
        key: The source of randomness.
        images: A batch, with or without an axis of channels.
        shift: The largest move, as a share of the image's side.
        bend: The most that an entry of the map's matrix differs from the identity's.

    Returns:
        The images, interpolated linearly. The edge's pixels fill whatever comes into view.
    """
    sides = jnp.array(images.shape[1:3], images.dtype)[:, None, None]
    centre = (sides - 1) / 2
    grid = jnp.indices(images.shape[1:3], images.dtype) - centre

    def one(image: Array, noise: Float[Array, "2 3"]) -> Array:
        source = centre + grid + bend * jnp.tensordot(noise[:, :2], grid, 1) + shift * sides * noise[:, 2, None, None]
        sample = partial(map_coordinates, coordinates=list(source), order=1, mode="nearest")
        return jax.vmap(sample, 2, 2)(image.reshape(*image.shape[:2], -1)).reshape(image.shape)

    return jax.vmap(one)(images, jax.random.uniform(key, (len(images), 2, 3), images.dtype, -1, 1))
