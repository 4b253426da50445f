"""A smooth DIAL, for gradients in the candidate."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, ScalarLike

from ital_jax._blocks import map_blocks
from ital_jax._compile import jit, matmul, widen
from ital_jax.scores._pnml import Rows, map_grid
from ital_jax.scores._samples import Pool, Scores, Target, check_samples, flat

_GRID = 2**18


@jit("reduction")
def soft_dial(pool: Pool, target: Target, beta: ScalarLike, *, reduction: str = "mean_log") -> Scores:
    """DIAL with each argmax made a softmax of sharpness `beta` > 0. It tends to `dial` as `beta` grows.

    Samples are weighted by (p(j | x, θ) p(l | u, θ))^β, and labels by exp(β regret). A candidate that says nothing
    about θ scores 0; others can be slightly negative.
    """
    check_samples(pool, target)
    target = widen(target)
    beta = jnp.asarray(beta, target.dtype)
    now = map_grid(_normalizers, jnp.zeros_like(target[:, :1, 0]), target, beta, reduction=reduction, entries=_GRID)
    table = map_grid(_normalizers, flat(pool), target, beta, reduction=reduction, entries=_GRID).reshape(pool.shape[1:])
    possible = pool.max(0) > -jnp.inf
    falls = jnp.where(possible, now - table, 0)
    return (jax.nn.softmax(-beta * falls, where=possible) * falls).sum(-1).astype(pool.dtype)


def _normalizers(target: Target, rows: Rows, beta: Array) -> Float[Array, "targets rows"]:
    """Γ = Σ_l Σ_θ w p(l | u, θ) / Σ_θ w. That is two matrix products, unless a sum of weights underflows."""
    pairs = flat(target)
    a, b = _power(rows, beta, axis=0), _power(pairs, beta, axis=0)
    total = matmul(b.T, a)
    safe = total > jnp.finfo(total.dtype).tiny ** 0.4  # The gradient divides by its square.
    ruled_out = (b.max(0) == 0)[:, None] | (a.max(0) == 0)
    means = lax.cond(
        (safe | ruled_out).all(),
        lambda: matmul((b * jnp.exp(pairs)).T, a) / jnp.where(safe, total, 1),
        lambda: map_blocks(_means_in_logs, pairs.T, rows.T, beta, size=_GRID // max(rows.size, 1)),
    )
    return means.reshape(*target.shape[1:], -1).sum(1)


def _means_in_logs(
    b: Float[Array, "pairs samples"], a: Float[Array, "rows samples"], beta: Array
) -> Float[Array, "pairs rows"]:
    weights = _power(b[:, None] + a, beta, axis=-1)
    total = weights.sum(-1)
    return (weights * jnp.exp(b)[:, None]).sum(-1) / jnp.where(total > 0, total, 1)


def _power(log_p: Array, beta: Array, axis: int) -> Array:
    """(p / max p)^β, which is 0 where p is."""
    possible = log_p > -jnp.inf
    shifted = jnp.where(possible, log_p - lax.stop_gradient(log_p.max(axis, keepdims=True)), 0)
    return jnp.where(possible, jnp.exp(beta * shifted), 0)
