"""TypiClust: the most typical row of each large cluster that has no label yet."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray, ScalarLike

from ital_jax import select
from ital_jax._blocks import round_up
from ital_jax._compile import jit
from ital_jax._numerics import mean_down, squared_distances, transposed
from ital_jax.baselines._common import Features, Mask, Picks, allowed_rows, distances_to, nearest_centre, squared_norms
from ital_jax.baselines._seeding import seed_centres

_FITTED = 8192  # the most rows to which the clusters are fitted
_STEPS = 10  # of Lloyd's algorithm
_FAR = 1e9  # where the centres that are only padding lie


def _k_means(key: PRNGKeyArray, x: Features, size: int, count: ScalarLike) -> Float[Array, "size features"]:
    """`count` centres, padded to `size`."""
    first_key, key = jax.random.split(key)
    first, everything = jax.random.uniform(first_key, (len(x),), x.dtype), jnp.ones(len(x), bool)
    seeds = x[seed_centres(key, first, partial(distances_to, x, squared_norms(x)), size, everything)]

    def step(centres: Features, _: None) -> tuple[Features, None]:
        sums = jax.ops.segment_sum(jnp.pad(x, ((0, 0), (0, 1)), constant_values=1), nearest_centre(x, centres)[0], size)
        return jnp.where(sums[:, -1:] > 0, sums[:, :-1] / jnp.maximum(sums[:, -1:], 1), centres), None

    return lax.scan(step, jnp.where(jnp.arange(size)[:, None] < count, seeds, _FAR), length=_STEPS)[0]


def _spread(x: Features, is_member: Mask, neighbours: int) -> Float[Array, "points"]:
    """Each point's summed distance to its nearest neighbours among the members."""
    distances = jnp.where(is_member, squared_distances(x, transposed(x)), jnp.inf)
    nearest = -lax.top_k(-distances, min(neighbours + 1, len(x)))[0]
    return jnp.sqrt(jnp.where(jnp.isfinite(nearest), nearest, 0)).sum(1)


@jit("n", "neighbours")
def typiclust(
    key: PRNGKeyArray,
    pool: Features,
    labelled: Features,
    n: int,
    *,
    count: ScalarLike | None = None,
    neighbours: int = 20,
    where: Mask | None = None,
) -> Picks:
    """TypiClust (Hacohen and others 2022), with a cluster for each labelled row and each pick.

    Clusters with fewer labels come first, and among those the larger. The pick in a cluster is the row that is closest
    to its nearest neighbours. The pool should be in random order: k-means sees its first 8,192 rows, and of a cluster
    that has over 1,024 rows or 4 times the mean size, only that many are looked at.

    Args:
        key: The source of the clusters' seeds.
        pool: The embeddings of the candidates.
        labelled: Those of the labelled rows. There may be none.
        n: How many rows to pick.
        count: How many of `labelled` are real, if the rest are padding that repeats them.
        neighbours: How many are measured.
        where: The rows that may be picked. By default, all.

    Returns:
        Distinct rows of the pool.

    Raises:
        ValueError: If the shapes do not match, or the pool has fewer than `n` rows.
    """
    where, origin = allowed_rows(pool, n, where, labelled), mean_down(pool[:_FITTED])
    count = len(labelled) if count is None else count
    pool, labelled, size = pool - origin, labelled - origin, min(len(labelled) + n, len(pool), _FITTED)
    centres = _k_means(key, pool[:_FITTED], size, count + n)
    cluster_of, labelled_in = jnp.split(nearest_centre(jnp.vstack([pool, labelled]), centres)[0], [len(pool)])
    sizes = jax.ops.segment_sum(where.astype(jnp.int32), cluster_of, size)
    most = min(round_up(4 * len(pool) // size, 128), 1024, len(pool))

    def gains(carry: tuple[Int[Array, "size"], Int[Array, "size"], Mask]) -> Array:
        labels, sizes, free = carry
        cluster = jnp.where(labels == labels.min(where=sizes > 0, initial=2**30), sizes, -1).argmax()
        is_member, rows = lax.top_k(((cluster_of == cluster) & free).astype(jnp.float32), most)
        spread = jnp.where(is_member > 0, _spread(pool[rows], is_member > 0, neighbours), jnp.inf)
        return jnp.full(len(pool), -jnp.inf, pool.dtype).at[rows].set(-spread)

    def condition(carry: tuple, pick: Array, _: Array) -> tuple:
        return carry[0].at[cluster_of[pick]].add(1), carry[1].at[cluster_of[pick]].add(-1), carry[2].at[pick].set(False)

    labels = jax.ops.segment_sum((jnp.arange(len(labelled)) < count).astype(jnp.int32), labelled_in, size)
    return select.greedy(gains, condition, (labels, sizes, where), n, where)
