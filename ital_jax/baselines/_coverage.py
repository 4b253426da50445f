"""Picks that cover the data: the herding family, and LCMD."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, ScalarLike

from ital_jax import select
from ital_jax._compile import jit
from ital_jax._numerics import mean_down, squared_distances, transposed
from ital_jax.baselines._common import Features, Mask, Picks, allowed_rows, distances_to, nearest_centre, squared_norms


@jit("n")
def herding(
    pool: Features,
    covered: Features,
    labelled: Features,
    n: int,
    *,
    weights: Float[Array, "covered"] | None = None,
    width: ScalarLike | None = None,
    where: Mask | None = None,
) -> Picks:
    """MaxHerding (Bae and others 2024): greedily raise Σ_u weight(u) · max_x k(u, x) over the labelled and picked x.

    With each point's `margin` as its weight, it is Uncertainty Herding (Bae and others 2025). Time and memory grow
    with the pool's size times that of `covered`.

    Args:
        pool: The embeddings of the candidates.
        covered: Those of the points u: the pool, a sample of it, or a target.
        labelled: Those of the labelled rows. There may be none.
        n: How many rows to pick.
        weights: By default, all are 1.
        width: k(u, x) is exp(−|u − x|² / width²). By default, width² is the total variance of `covered`.
        where: The rows that may be picked. By default, all.

    Returns:
        Distinct rows of the pool.

    Raises:
        ValueError: If the shapes do not match, or the pool has fewer than `n` rows.
    """
    where, origin = allowed_rows(pool, n, where, covered, labelled), mean_down(covered)
    covered, weights = covered - origin, jnp.ones(len(covered), pool.dtype) if weights is None else weights
    variance = squared_norms(covered).mean() if width is None else jnp.square(width)

    def kernel(x: Features) -> Float[Array, "points covered"]:
        return jnp.exp(-squared_distances(x - origin, transposed(covered)) / jnp.maximum(variance, 1e-30))

    closeness = kernel(pool)
    return select.greedy(
        lambda cover: (jnp.maximum(closeness - cover, 0) * weights).sum(1),
        lambda cover, pick, _: jnp.maximum(cover, closeness[pick]),
        kernel(labelled).max(0, initial=0),
        n,
        where,
    )


@jit("n")
def lcmd(pool: Features, labelled: Features, n: int, *, where: Mask | None = None) -> Picks:
    """LCMD (Holzmüller and others 2023): the farthest row of the largest cluster, again and again.

    Each labelled or picked row is the centre of a cluster, whose size is the sum of its rows' squared distances.

    Args:
        pool: The embeddings of the candidates.
        labelled: Those of the labelled rows. There must be at least one.
        n: How many rows to pick.
        where: The rows that may be picked. By default, all.

    Returns:
        Distinct rows of the pool.

    Raises:
        ValueError: If no row is labelled, the shapes do not match, or the pool has fewer than `n` rows.
    """
    where = allowed_rows(pool, n, where, labelled)
    if not len(labelled):
        raise ValueError("lcmd needs at least one labelled row")
    pool, labelled = pool - labelled[0], labelled - labelled[0]
    norms = squared_norms(pool)

    def gains(carry: tuple[Array, Array]) -> Array:
        centres, distances = carry
        sizes = jax.ops.segment_sum(jnp.where(where, distances, 0), centres, len(labelled) + n)
        return jnp.where(centres == sizes.argmax(), distances, -1)

    def condition(carry: tuple[Array, Array], pick: Array, step: Array) -> tuple[Array, Array]:
        new = distances_to(pool, norms, pick).at[pick].set(0)
        return jnp.where(new < carry[1], jnp.int32(len(labelled) + step), carry[0]), jnp.minimum(new, carry[1])

    return select.greedy(gains, condition, nearest_centre(pool, labelled), n, where)
