"""Choosing a design: greedily by rank-one updates, and then by exchanges."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Complex, Float, Int, ScalarLike

from ital_jax._blocks import sum_rows
from ital_jax._checks import check_count, check_shape
from ital_jax._compile import jit
from ital_jax._linalg import triangular_factor
from ital_jax._numerics import argmax, matmul, tiles, transposed, widen
from ital_jax.linear._criteria import falls, target_rows, value
from ital_jax.linear._regression import Root, Rows, check_rows, covariance_root

Picks = Int[Array, "n"]  # -1 where nothing is picked yet
Mask = Bool[Array, "rows"]

_SHORTLIST = 1024  # rows that one sweep of exchanges may bring in
_WRITTEN_OUT = 64  # the most features whose products make one loop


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
        pool: The candidates, shaped `[rows, features]`.
        n: How many rows to pick.
        criterion: "A", "D", "V", "G" or "UAL".
        target: The rows whose predictions matter. A and D do not read it.
        ridge: What is added to the diagonal of XᵀX.
        labelled: The rows that have a label already.
        where: The rows that may be picked.
        sweeps: The most times that each pick is offered in exchange for a better row. 0 gives the greedy order.

    Returns:
        Distinct rows of the pool.

    Raises:
        ValueError: If the criterion is unknown, or the shapes do not match.

    Examples:
        The target lies along the second axis, and so does the best row:

        >>> pool = jnp.array([[1.0, 0.0], [0.0, 1.0], [0.5, 0.5]])
        >>> design(pool, 1, "V", target=jnp.array([[0.0, 2.0]])).tolist()
        [1]
    """
    check_rows(pool, labelled=labelled)
    check_count("n", n, 1, len(pool))
    pool, target, labelled, ridge = lax.stop_gradient((widen(pool), target, labelled, ridge))
    target = target_rows(criterion, pool, target)
    if criterion == "V":
        target = _compress(target)
    known = pool[:0] if labelled is None else labelled.astype(pool.dtype)
    allowed = jnp.ones(len(pool), bool) if where is None else where
    check_shape("where", allowed, (len(pool),))

    def root_of(picks: Picks) -> Root:
        return covariance_root(jnp.vstack([known, jnp.where(picks[:, None] >= 0, pool[picks], 0)]), ridge)

    picks = _greedy(criterion, pool, target, allowed, root_of, n, not len(known))
    return _exchange(criterion, pool, target, allowed, root_of, picks, sweeps) if sweeps else picks


def _compress(rows: Rows) -> Rows:
    """At most `features` rows with the same Gram matrix, by a QR of each block and then of their factors."""
    size = max(4 * rows.shape[1], 512)
    if len(rows) > 2 * size:
        blocks = jnp.pad(rows, ((0, -len(rows) % size), (0, 0))).reshape(-1, size, rows.shape[1])
        return _compress(jax.vmap(triangular_factor)(blocks).reshape(-1, rows.shape[1]))
    return triangular_factor(rows)


def _best(scores: Array) -> Array:
    return argmax(tiles(scores, -jnp.inf))


def _two_products(v: Array, w: Array, z: Float[Array, "features tiles width"]) -> tuple[Array, Array]:
    """v · z and w · z, reading z once."""
    if len(z) <= _WRITTEN_OUT:
        return reduce(jnp.add, (v[i] * z[i] for i in range(len(z)))), reduce(
            jnp.add, (w[i] * z[i] for i in range(len(z)))
        )
    both = sum_rows(lambda row, v, w: lax.complex(v * row, w * row), z, v, w)
    return both.real, both.imag


class _Gains(NamedTuple):
    """A row's gain is top / (1 + h), where Q is `q` in the coordinates in which the pool was last whitened."""

    done: Array
    picks: Picks
    best: Array
    parts: Complex[
        Array, "tiles width"
    ]  # h + i top, so that one loop updates both. `top` is -inf unless a row is free.
    q: Root


def _greedy(
    criterion: str,
    pool: Rows,
    target: Rows,
    allowed: Mask,
    root_of: Callable[[Picks], Root],
    n: int,
    starts_empty: bool,
) -> Picks:
    """A pick changes every row's gain through two products with the row.

    Such updates subtract, and h falls by orders of magnitude as the picks come to span the features. So the pool is
    whitened afresh whenever the best row's h or `top` has shrunk enough to cost precision.
    """
    shrinkage, columns = jnp.finfo(pool.dtype).eps ** 0.4, tiles(pool.T, 0)

    def choose(parts: Array) -> Array:
        h, top = parts.real, parts.imag
        return argmax(jnp.where(top > -jnp.inf, h, top) if criterion == "D" else top / (1 + abs(h)))

    def afresh(state: tuple[Array, Picks]) -> tuple[Array, Picks]:
        done, picks = state
        root, free = root_of(picks), allowed.at[jnp.where(picks < 0, len(pool), picks)].set(False, mode="drop")
        x, u = columns.reshape(len(root), -1), matmul(target, root)
        is_prior = (done == 0) & starts_empty  # The root is then a multiple of the identity.
        z = lax.cond(is_prior, lambda: root.diagonal()[:, None] * x, lambda: matmul(transposed(root), x))
        if criterion in ("G", "UAL"):  # These have no such update.
            return done + 1, picks.at[done].set(_best(jnp.where(free, falls(criterion, z.T[: len(pool)], u), -jnp.inf)))

        def squares(x: Array) -> Array:
            return sum_rows(jnp.square, x.reshape(-1, *columns.shape[1:]))

        def precise(now: _Gains) -> Array:
            here, then = now.parts.ravel()[now.best], first.parts.ravel()[now.best]
            h, top, first_h, first_top = here.real, here.imag, then.real, then.imag
            kept = (1 + h > shrinkage * first_h) & (
                criterion == "D" or top >= jnp.maximum(shrinkage * first_top, least_top)
            )
            return (now.done == done) | ((now.done < n) & kept)

        def pick(now: _Gains) -> _Gains:
            direction = matmul(now.q, z[:, now.best])
            direction *= lax.rsqrt(1 + jnp.maximum(matmul(direction, z[:, now.best]), 0))  # Q loses its outer square.
            image = matmul(u, direction)
            pull = matmul(image, image) * direction - 2 * matmul(now.q, matmul(image, u))
            a, b = _two_products(direction, pull, z.reshape(columns.shape))
            parts = lax.complex(now.parts.real - a * a, now.parts.imag + a * b)
            parts = parts.at[divmod(now.best, parts.shape[1])].set(complex(0, -jnp.inf))
            q = now.q - jnp.outer(direction, direction)
            return _Gains(now.done + 1, now.picks.at[now.done].set(now.best), choose(parts), parts, q)

        h = squares(z)
        top = jnp.where(tiles(free, False), 0 * h if criterion == "D" else squares(matmul(u, z)), -jnp.inf)
        least_top = shrinkage * top.max()
        parts = lax.complex(h, top)
        first = _Gains(done, picks, choose(parts), parts, jnp.eye(len(z), dtype=z.dtype))
        return lax.while_loop(precise, pick, first)[:2]

    return lax.while_loop(lambda state: state[0] < n, afresh, (jnp.array(0), jnp.full(n, -1, jnp.int32)))[1]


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
