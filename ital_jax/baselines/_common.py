"""The checks and the distances that the baselines share."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from ital_jax._blocks import block_values, map_blocks
from ital_jax._checks import check_picking, check_shape
from ital_jax._numerics import matmul, squared_distances, sum_across, transposed

Features = Float[Array, "points features"]
Mask = Bool[Array, "points"]
Picks = Int[Array, "n"]


def allowed_rows(pool: Features, n: int, where: Mask | None, *others: Features) -> Mask:
    """`where`, or else all rows, after a check of the shapes."""
    check_picking(pool, n, *others)
    where = jnp.ones(len(pool), bool) if where is None else where
    check_shape("where", where, (len(pool),))
    return where


def distances_to(points: Features, norms: Float[Array, "points"], row: Int[Array, ""]) -> Float[Array, "points"]:
    """The squared distance of each point from one of them, given their squared `norms`."""
    return jnp.maximum(norms + norms[row] - 2 * matmul(points, points[row]), 0)


def squared_norms(points: Features) -> Float[Array, "points"]:
    return sum_across(points * points)


def nearest_centre(points: Features, centres: Features) -> tuple[Int[Array, "points"], Float[Array, "points"]]:
    """Each point's nearest centre, and its squared distance from it."""

    def block(points: Features, centres: Features) -> tuple[Array, Array]:
        distances = squared_distances(points, transposed(centres))
        least = distances.min(1, keepdims=True)  # Two minima are quicker on the CPU than one `argmin`.
        places = jnp.where(distances == least, jnp.arange(len(centres), dtype=points.dtype), len(centres) - 1)
        return places.min(1).astype(jnp.int32), least[:, 0]

    return map_blocks(block, points, centres, size=max(block_values(2**17) // len(centres), 256))
