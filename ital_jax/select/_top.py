"""The best rows under DIAL, found by branch and bound."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from ital_jax._blocks import map_blocks
from ital_jax._checks import check_count
from ital_jax._compile import jit
from ital_jax.scores._pnml import dial, regret_fall, regrets
from ital_jax.scores._samples import Pool, Scores, Target, average, check_samples, flat, sample_weights

_PAIRS = 192  # (candidate, label) pairs finished in one step


@jit("n", "reduction")
def top_dial(
    pool: Pool, target: Target, n: int, *, reduction: str = "mean_log", where: Bool[Array, "candidates"] | None = None
) -> Int[Array, "n"]:
    """The `n` best rows of `scores.dial`, best first, found without scoring every row.

    The fall in regret under any one label bounds a candidate's score from above. So each candidate is scored under
    one label, and only those that can still win are finished.
    """
    check_samples(pool, target)
    _, candidates, classes = pool.shape
    check_count("n", n, 1, candidates)
    pool, target = lax.stop_gradient((pool, target))
    bounds = map_blocks(lambda block, target: _bounds(block, target, reduction), pool, target, size=4096, axis=1)
    if where is not None:
        bounds = jnp.where(where, bounds, -jnp.inf)
    step = min(max(_PAIRS // classes, n // 4, 1), candidates)
    order = jnp.pad(jnp.argsort(-bounds), (0, step))

    def can_improve(state: tuple[Array, Array, Array]) -> Array:
        done, best, _ = state
        return (done < n) | ((done < candidates) & (bounds[order[done]] > best[-1]))

    def finish(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        done, best, best_rows = state
        rows = lax.dynamic_slice_in_dim(order, done, step)
        scores = dial(pool[:, rows].astype(best.dtype), target, reduction=reduction)
        scores = jnp.where(bounds[rows] > -jnp.inf, scores, -1)  # A row left out ranks below every score.
        scores = jnp.where(done + jnp.arange(step) < candidates, scores, -jnp.inf)
        losses, rows = lax.sort((-jnp.concatenate([best, scores]), jnp.concatenate([best_rows, rows])), num_keys=2)
        return done + step, -losses[:n], rows[:n]

    return lax.while_loop(can_improve, finish, (jnp.array(0), jnp.full(n, -jnp.inf, bounds.dtype), order[:n]))[2]


def _bounds(pool: Pool, target: Target, reduction: str) -> Scores:
    """The fall in regret under the label that tells the samples apart least, which is nearly always the worst."""
    moments = average(
        lambda log_p: lax.complex(jnp.exp(log_p), jnp.exp(2 * log_p)), flat(pool), sample_weights(pool, None)
    )
    effective_samples = moments.real**2 / jnp.maximum(moments.imag, 1e-12)
    flattest = effective_samples.reshape(pool.shape[1:]).argmax(-1)
    rows = flat(pool)[:, jnp.arange(len(flattest)) * pool.shape[2] + flattest]
    return regret_fall(regrets(rows, target, reduction), target, reduction)
