"""Picks that need only distances."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from ital_jax._blocks import block_values, map_blocks, max_rows
from ital_jax._checks import check_picking
from ital_jax._compile import jit
from ital_jax._numerics import FEW_FEATURES, argmax, squared_distances, tiles, transposed, widen
from ital_jax.select._distinct import pick_distinct

Features = Float[Array, "points features"]

_SHORTLIST = 1024  # the most rows among which core-set picks between two passes over the pool
_RUN = 16  # picks that one pass takes in


def _nearest(points: Features, centres: Features, origin: Array) -> Float[Array, "points"]:
    """The squared distance from each point to its nearest centre."""

    def block(points: Features, centres: Features, origin: Array) -> Array:
        return -max_rows(-squared_distances(centres, transposed(widen(points) - origin)))

    if not len(centres):
        return jnp.full(len(points), jnp.inf, origin.dtype)
    return map_blocks(block, points, centres - origin, origin, size=max(block_values(2**18) // max(centres.shape), 256))


@jit("n")
def coreset(
    pool: Features, labelled: Features, n: int, *, where: Bool[Array, "points"] | None = None
) -> Int[Array, "n"]:
    """Greedy k-centres: `n` distinct rows, each the farthest from the labelled rows and the picks before it.

    With nothing labelled, the first pick is the first row. Distances only fall, so the farthest rows are picked from
    for as long as they beat the best row outside them; only then is the whole pool brought up to date.

    Args:
        pool: The features of the candidates.
        labelled: Those of the labelled rows. There may be none.
        n: How many rows to pick.
        where: The rows that may be picked. By default, all.

    Returns:
        Distinct rows of the pool, in the order in which they were picked.

    Raises:
        ValueError: If the shapes do not match, or the pool has fewer than `n` rows.

    Examples:
        >>> pool = jnp.array([[0.1], [0.5], [1.0]])
        >>> coreset(pool, jnp.zeros((1, 1)), 2).tolist()
        [2, 1]
    """
    check_picking(pool, n, labelled)
    pool, labelled = lax.stop_gradient((pool, labelled))
    origin = widen(pool[:: -(-len(pool) // 64)]).mean(0)
    size = len(pool) if pool.shape[1] <= FEW_FEATURES else min(max(len(pool) // 16, 256), _SHORTLIST, len(pool))

    def pick_among(points: Features, distances: Array, rows: Array, done: Array, picks: Array, floor: Array) -> tuple:
        """Go on picking from these rows while the farthest is beyond `floor`."""
        columns = tiles(transposed(widen(points)) - origin[:, None], 0).reshape(len(origin), -1)

        def pick(state: tuple) -> tuple:
            count, picks, best, left = state
            left = jnp.minimum(left, squared_distances(columns[None, :, best], columns).reshape(left.shape))
            left = left.at[divmod(best, left.shape[1])].set(-jnp.inf)
            return count + 1, picks.at[count].set(rows[best]), argmax(left), left

        def beats_the_rest(state: tuple) -> Array:
            count, _, best, left = state
            return (count == done) | ((count < n) & (left.ravel()[best] > floor))

        left = tiles(distances, -jnp.inf)
        return lax.while_loop(beats_the_rest, pick, (done, picks, argmax(left), left))[:2]

    def one_pass(state: tuple) -> tuple:
        counted, done, picks, distances = state  # `distances` takes in the first `counted` of `done` picks.

        def count_picks(run: Array, distances: Array) -> Array:
            new = picks[jnp.minimum(counted + run * _RUN + jnp.arange(_RUN), done - 1)]
            return jnp.minimum(distances, _nearest(pool, pool[new], origin)).at[new].set(-jnp.inf)

        distances = lax.fori_loop(0, -((counted - done) // _RUN), count_picks, distances)
        farthest, rows = lax.top_k(distances, size)
        return done, *pick_among(pool[rows], farthest, rows, done, picks, farthest.min()), distances

    none, picks, distances = jnp.array(0), jnp.zeros(n, jnp.int32), _nearest(pool, labelled, origin)
    distances = distances if where is None else jnp.where(where, distances, -1)
    if size == len(pool):
        return pick_among(pool, distances, jnp.arange(size, dtype=picks.dtype), none, picks, jnp.array(-jnp.inf))[1]
    return lax.while_loop(lambda state: state[1] < n, one_pass, (none, none, picks, distances))[2]


@jit("n")
def cover(
    pool: Features, target: Features, labelled: Features, n: int, *, where: Bool[Array, "points"] | None = None
) -> Int[Array, "n"]:
    """Greedy k-medoids: `n` distinct rows that each bring the target closest to a labelled or picked row.

    Args:
        pool: The features of the candidates.
        target: Those of the target.
        labelled: Those of the labelled rows. There may be none.
        n: How many rows to pick.
        where: The rows that may be picked. By default, all.

    Returns:
        Distinct rows of the pool, in the order in which they were picked.

    Raises:
        ValueError: If the shapes do not match, or the pool has fewer than `n` rows.
    """
    check_picking(pool, n, target, labelled)
    origin = widen(target).mean(0)
    distances = jnp.sqrt(squared_distances(widen(pool) - origin, transposed(target - origin)))

    def gains(nearest: Float[Array, "targets"]) -> Float[Array, "points"]:
        """Rows that help are ranked by the distance that they leave; the others follow, by their own distance."""
        helps = (distances < nearest).any(1)
        return jnp.where(helps, 1 / jnp.minimum(distances, nearest).sum(1), -distances.min(1))

    start = jnp.sqrt(_nearest(target, labelled, origin))
    return pick_distinct(gains, lambda nearest, pick, _: jnp.minimum(nearest, distances[pick]), start, pool, n, where)
