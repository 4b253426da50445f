"""Picks that need only distances."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from ital_jax._blocks import map_blocks
from ital_jax._checks import check_count
from ital_jax._compile import jit
from ital_jax._numerics import squared_distances, widen

Features = Float[Array, "points features"]

_SHORTLIST = 1024  # the farthest rows, among which core-set picks between two passes over the pool
_RUN = 32  # the most picks between two such passes


def _nearest(points: Features, centres: Features, origin: Array) -> Float[Array, "points"]:
    """The squared distance from each point to its nearest centre."""

    def block(points: Features, centres: Features, origin: Array) -> Array:
        return squared_distances(widen(points) - origin, centres).min(1, initial=jnp.inf)

    return map_blocks(block, points, centres - origin, origin, size=2**19 // max(*centres.shape, 1))


def _check(pool: Features, n: int, *others: Features) -> None:
    if any(x.ndim != 2 or x.shape[1] != pool.shape[-1] for x in (pool, *others)):
        raise ValueError(f"expected features shaped [points, features], got {[x.shape for x in (pool, *others)]}")
    check_count("n", n, 1, len(pool))


@jit("n")
def coreset(
    pool: Features, labelled: Features, n: int, *, where: Bool[Array, "points"] | None = None
) -> Int[Array, "n"]:
    """Greedy k-centres: `n` distinct rows, each the farthest from the labelled rows and the picks before it.

    With nothing labelled, the first pick is the first row. Distances only fall, so the farthest rows are picked from
    for as long as they beat the best row outside them; only then is the whole pool brought up to date.
    """
    _check(pool, n, labelled)
    pool, labelled = lax.stop_gradient((pool, labelled))
    origin = widen(pool[:: -(-len(pool) // 64)]).mean(0)
    size, run = min(_SHORTLIST, len(pool)), min(_RUN, n)
    distances = _nearest(pool, labelled, origin)
    if where is not None:
        distances = jnp.where(where, distances, -1)

    def one_pass(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        done, picks, distances = state
        farthest, rows = lax.top_k(distances, size)
        points = widen(pool[rows])

        def beats_the_rest(inner: tuple[Array, Array, Array]) -> Array:
            count, _, left = inner
            return (count == 0) | ((count < jnp.minimum(run, n - done)) & (left.max() > farthest[-1]))

        def pick(inner: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            count, new, left = inner
            best = left.argmax()
            left = jnp.minimum(left, ((points - points[best]) ** 2).sum(-1)).at[best].set(-jnp.inf)
            return count + 1, new.at[count].set(rows[best]), left

        count, new, _ = lax.while_loop(beats_the_rest, pick, (jnp.array(0), jnp.full(run, rows[0]), farthest))
        distances = jnp.minimum(distances, _nearest(pool, pool[new], origin)).at[new].set(-jnp.inf)
        return done + count, lax.dynamic_update_slice_in_dim(picks, new, done, 0), distances

    start = (jnp.array(0), jnp.zeros(n + run, jnp.int32), distances)
    return lax.while_loop(lambda state: state[0] < n, one_pass, start)[1][:n]


@jit("n")
def cover(
    pool: Features, target: Features, labelled: Features, n: int, *, where: Bool[Array, "points"] | None = None
) -> Int[Array, "n"]:
    """Greedy k-medoids: `n` distinct rows that each bring the target closest to a labelled or picked row."""
    _check(pool, n, target, labelled)
    origin = widen(target).mean(0)
    distances = jnp.sqrt(squared_distances(widen(pool) - origin, target - origin))

    def pick(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        nearest, open_rows = state
        cost = jnp.where(open_rows, jnp.minimum(distances, nearest).sum(1), jnp.inf)
        # Once no row helps, all costs are equal: go on with the row nearest to the target.
        best = jnp.where(open_rows & (cost <= cost.min()), distances.min(1), jnp.inf).argmin()
        return (jnp.minimum(nearest, distances[best]), open_rows.at[best].set(False)), best

    open_rows = jnp.ones(len(pool), bool) if where is None else where
    return lax.scan(pick, (jnp.sqrt(_nearest(target, labelled, origin)), open_rows), length=n)[1]
