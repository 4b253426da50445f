"""Choosing a design: greedily by rank-one updates, and then by exchanges."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int, ScalarLike

from ital_jax._blocks import sum_rows
from ital_jax._checks import check_count
from ital_jax._compile import jit
from ital_jax._numerics import matmul, widen
from ital_jax.linear._criteria import falls, target_rows, value
from ital_jax.linear._regression import Root, Rows, check_rows, covariance_root

Picks = Int[Array, "n"]  # -1 where nothing is picked yet
Mask = Bool[Array, "rows"]

_SHORTLIST = 1024  # rows that one sweep of exchanges may bring in


@jit("n", "criterion", "sweeps")
def design(
    pool: Rows,
    n: int,
    criterion: str = "V",
    target: Rows | None = None,
    ridge: ScalarLike = 1e-3,
    *,
    labelled: Rows | None = None,
    where: Mask | None = None,
    sweeps: int = 5,
) -> Picks:
    """`n` distinct rows of the pool that make `objective` small, beside the rows already `labelled`.

    With no target the pool is the target; "G" and "UAL" then read at most 2,048 evenly spaced rows of it.

    Args:
        where: The rows that may be picked.
        sweeps: The most times that each pick is offered in exchange for a better row. 0 gives the greedy order.
    """
    check_rows(pool, labelled)
    check_count("n", n, 1, len(pool))
    pool, target, labelled, ridge = lax.stop_gradient((widen(pool), target, labelled, ridge))
    target = target_rows(criterion, pool, target)
    if criterion == "V":
        target = _compress(target)
    known = pool[:0] if labelled is None else labelled.astype(pool.dtype)
    allowed = jnp.ones(len(pool), bool) if where is None else where

    def root_of(picks: Picks) -> Root:
        return covariance_root(jnp.vstack([known, jnp.where(picks[:, None] >= 0, pool[picks], 0)]), ridge)

    picks = _greedy(criterion, pool, target, allowed, root_of, n)
    return _exchange(criterion, pool, target, allowed, root_of, picks, sweeps) if sweeps else picks


def _compress(rows: Rows) -> Rows:
    """At most `features` rows with the same Gram matrix, by a QR of each block and then of their factors."""
    size = max(4 * rows.shape[1], 512)
    if len(rows) > 2 * size:
        blocks = jnp.pad(rows, ((0, -len(rows) % size), (0, 0))).reshape(-1, size, rows.shape[1])
        return _compress(jnp.linalg.qr(blocks, mode="r").reshape(-1, rows.shape[1]))
    return jnp.linalg.qr(rows, mode="r")


def _best(scores: Array) -> Array:
    """`argmax`, which the CPU finds sooner in two steps."""
    blocks = jnp.pad(scores, (0, -len(scores) % 256), constant_values=-jnp.inf).reshape(-1, 256)
    block = blocks.max(1).argmax()
    return (block * 256 + blocks[block].argmax()).astype(jnp.int32)


def _greedy(criterion: str, pool: Rows, target: Rows, allowed: Mask, root_of: Callable[[Picks], Root], n: int) -> Picks:
    """A row's gain is `top` / (1 + h), and a pick changes both through two products with the row.

    Such updates subtract, and h falls by orders of magnitude as the picks come to span the features. So the pool is
    whitened afresh whenever the best row's h or `top` has shrunk enough to cost precision.
    """
    shrinkage = jnp.finfo(pool.dtype).eps ** 0.4

    def afresh(state: tuple[Array, Picks, Mask]) -> tuple[Array, Picks, Mask]:
        done, picks, free = state
        root = root_of(picks)
        z, u = matmul(root.T, pool.T), matmul(target, root)
        if criterion in ("G", "UAL"):  # These have no such update.
            best = _best(jnp.where(free, falls(criterion, z.T, u), -jnp.inf))
            return done + 1, picks.at[done].set(best), free.at[best].set(False)

        def squares(x: Array) -> Array:
            return sum_rows(jnp.square, x)

        def choose(h: Array, top: Array, free: Mask) -> Array:
            return _best(jnp.where(free, h if criterion == "D" else top / (1 + jnp.maximum(h, 0)), -jnp.inf))

        def precise(inner: tuple) -> Array:
            count, _, _, best, h, top, _ = inner
            kept = (1 + h[best] > shrinkage * first_h[best]) & (top[best] >= shrinkage * first_top[best])
            return (count == done) | ((count < n) & kept & (top[best] >= least_top))

        def pick(inner: tuple) -> tuple:
            count, picks, free, best, h, top, q = inner
            direction = matmul(q, z[:, best])
            direction *= lax.rsqrt(1 + jnp.maximum(matmul(direction, z[:, best]), 0))  # Q loses its outer square.
            image = matmul(u, direction)
            both = sum_rows(lambda row, a, b: lax.complex(a * row, b * row), z, direction, matmul(q, matmul(image, u)))
            a, b = both.real, both.imag
            h, top, free = h - a * a, top + a * (a * matmul(image, image) - 2 * b), free.at[best].set(False)
            return (
                count + 1,
                picks.at[count].set(best),
                free,
                choose(h, top, free),
                h,
                top,
                q - jnp.outer(direction, direction),
            )

        first_h, first_top = squares(z), squares(matmul(u, z))
        least_top = 0 if criterion == "D" else shrinkage * first_top.max()
        start = (
            done,
            picks,
            free,
            choose(first_h, first_top, free),
            first_h,
            first_top,
            jnp.eye(len(z), dtype=z.dtype),
        )
        return lax.while_loop(precise, pick, start)[:3]

    return lax.while_loop(lambda state: state[0] < n, afresh, (jnp.array(0), jnp.full(n, -1, jnp.int32), allowed))[1]


def _exchange(
    criterion: str, pool: Rows, target: Rows, allowed: Mask, root_of: Callable[[Picks], Root], picks: Picks, sweeps: int
) -> Picks:
    """Take each pick out in turn, and put the best row of a shortlist in its place if that lowers the objective."""

    def gains(rows: Rows, picks: Picks) -> Array:
        root = root_of(picks)
        return falls(criterion, matmul(rows, root), matmul(target, root))

    def sweep(state: tuple[Array, Picks, Picks]) -> tuple[Array, Picks, Picks]:
        count, picks, _ = state
        shortlist = lax.top_k(jnp.where(allowed, gains(pool, picks), -jnp.inf), min(_SHORTLIST, len(pool)))[1]
        rows = pool[shortlist]

        def offer(position: Array, best: tuple[Picks, Array]) -> tuple[Picks, Array]:
            picks, current = best
            others = picks.at[position].set(-1)
            free = allowed[shortlist] & ~(shortlist[:, None] == others).any(1)
            trial = picks.at[position].set(shortlist[_best(jnp.where(free, gains(rows, others), -jnp.inf))])
            new = value(criterion, root_of(trial), target)
            better = free.any() & (new < current - 16 * jnp.finfo(new.dtype).eps * abs(current))
            return jnp.where(better, trial, picks), jnp.where(better, new, current)

        return (
            count + 1,
            lax.fori_loop(0, len(picks), offer, (picks, value(criterion, root_of(picks), target)))[0],
            picks,
        )

    return lax.while_loop(
        lambda state: (state[0] < sweeps) & (state[1] != state[2]).any(), sweep, (jnp.array(0), picks, picks - 1)
    )[1]
