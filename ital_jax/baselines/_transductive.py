"""Picks for a target, under Bayesian linear regression on the embeddings with a standard normal prior."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, ScalarLike

from ital_jax import linear, select
from ital_jax._compile import jit
from ital_jax._numerics import matmul
from ital_jax.baselines._common import Features, Mask, Picks, allowed_rows, squared_norms


def vtl(
    pool: Features, target: Features, labelled: Features, n: int, *, noise: ScalarLike = 1.0, where: Mask | None = None
) -> Picks:
    """VTL (Hübotter and others 2024): each pick most lowers the target's summed variance. It is a greedy V design.

    Args:
        pool: The embeddings of the candidates.
        target: Those of the target.
        labelled: Those of the labelled rows. There may be none, and a row of zeros counts for nothing.
        n: How many rows to pick.
        noise: The variance of a label about the linear function.
        where: The rows that may be picked. By default, all.

    Returns:
        Distinct rows of the pool.

    Raises:
        ValueError: If the shapes do not match, or the pool has fewer than `n` rows.
    """
    return linear.design(pool, n, "V", target, noise, labelled=labelled, where=where, sweeps=0)


@jit("n")
def itl(
    pool: Features, target: Features, labelled: Features, n: int, *, noise: ScalarLike = 1.0, where: Mask | None = None
) -> Picks:
    """ITL (Hübotter and others 2024): each pick has the highest ½ log(Var f(x) / Var f(x) given the target's labels).

    That is the information between f(x) and all the target's labels together.

    Args:
        pool: The embeddings of the candidates.
        target: Those of the target.
        labelled: Those of the labelled rows. There may be none.
        n: How many rows to pick.
        noise: The variance of a label about the linear function.
        where: The rows that may be picked. By default, all.

    Returns:
        Distinct rows of the pool, in the order in which they were picked.

    Raises:
        ValueError: If the shapes do not match, or the pool has fewer than `n` rows.
    """
    where = allowed_rows(pool, n, where, target, labelled)

    def start(known: Features) -> tuple[Array, Array]:
        root = linear.covariance_root(known, noise)
        return matmul(root, root.T), squared_norms(matmul(pool, root))

    def observe(covariance: Array, variances: Array, pick: Array) -> tuple[Array, Array]:
        direction = matmul(covariance, pool[pick]) * lax.rsqrt(1 + variances[pick])
        return covariance - jnp.outer(direction, direction), jnp.maximum(variances - matmul(pool, direction) ** 2, 0)

    return select.greedy(
        lambda both: both[0][1] / (both[1][1] + 1e-30),
        lambda both, pick, _: (observe(*both[0], pick), observe(*both[1], pick)),
        (start(labelled), start(jnp.vstack([labelled, target]))),
        n,
        where,
    )


@jit("n")
def bait(
    pool: Features, target: Features, labelled: Features, n: int, *, noise: ScalarLike = 1.0, where: Mask | None = None
) -> Picks:
    """BAIT (Ash and others 2021): `vtl` picks twice too many rows, and the least useful are dropped one by one.

    In the paper, the target is the pool. For classes, first multiply each embedding by
    √(p (1 − p)), where p is its highest probability. That gives the Fisher information exactly for two classes, and
    for more it is that of the likeliest class against the rest (Huseljic and others 2024).

    Args:
        pool: The embeddings of the candidates.
        target: Those of the target.
        labelled: Those of the labelled rows. There may be none.
        n: How many rows to pick.
        noise: The variance of a label about the linear function.
        where: The rows that may be picked. By default, all.

    Returns:
        Distinct rows of the pool.

    Raises:
        ValueError: If the shapes do not match, or the pool has fewer than `n` rows.
    """
    where = allowed_rows(pool, n, where, target, labelled)
    picks = vtl(pool, target, labelled, min(2 * n, len(pool)), noise=noise, where=where)
    is_kept = jnp.arange(len(picks)) < where.sum()
    rows = pool[picks] * is_kept[:, None]
    root = linear.covariance_root(jnp.vstack([labelled, rows]), noise)
    rows, target = matmul(rows, root), matmul(target, root)
    importance = matmul(target.T, target)

    def drop(_: Array, carry: tuple[Features, Float[Array, "picks"]]) -> tuple[Features, Array]:
        solved, is_kept = carry  # Each row times the covariance, in coordinates in which that began as the identity.
        slack = jnp.maximum(1 - (solved * rows).sum(1), 1e-12)
        least = jnp.where(is_kept, (matmul(solved, importance) * solved).sum(1) / slack, jnp.inf).argmin()
        without = solved + jnp.outer(matmul(rows, solved[least]), solved[least]) / slack[least]
        return without, is_kept.at[least].set(False)

    is_kept = lax.fori_loop(n, is_kept.sum(), drop, (rows, is_kept))[1]
    return picks[jnp.nonzero(is_kept, size=n)[0]]
