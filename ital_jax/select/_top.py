"""The best rows under DIAL, found by branch and bound."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from ital_jax._blocks import block_values, map_blocks
from ital_jax._checks import check_count
from ital_jax._compile import jit
from ital_jax._samples import Pool, Scores, Target, check_samples
from ital_jax.scores import dial
from ital_jax.scores.hypothetical import (
    SortedTarget,
    answers_with,
    contending_regrets,
    flattest_labels,
    regret_now,
    regrets,
    sort_target,
)

Mask = Bool[Array, "candidates"] | None

_STEP = 256  # (candidate, label) pairs that are finished together
_FEW = 160  # (target point, label) pairs times other labels, below which a row costs less to score than to bound


@jit("n", "reduction")
def top_dial(pool: Pool, target: Target, n: int, *, reduction: str = "mean_log", where: Mask = None) -> Int[Array, "n"]:
    """The `n` best rows of `scores.dial`, best first, found without scoring every row. The lower row wins a tie.

    Args:
        pool: Log-probabilities of the candidates' labels, under each sample.
        target: The same for the target's points, under the same samples.
        n: How many rows to pick.
        reduction: How the target's normalisers become one number: "mean_log" (4.7), "mean" (4.6) or "max".
        where: The rows that may be picked. By default, all.

    Returns:
        The rows, best first.

    Raises:
        ValueError: If the shapes do not match, or the pool has fewer than `n` rows.

    Examples:
        Two equally likely models agree on the first candidate, and disagree on the second:

        >>> pool = jnp.log(jnp.array([[[0.5, 0.5], [1.0, 0.0]], [[0.5, 0.5], [0.0, 1.0]]]))
        >>> top_dial(pool, pool[:, 1:], 1).tolist()
        [1]
    """
    check_count("n", n, 1, pool.shape[1])
    return lax.top_k(leading_dial(pool, target, n, reduction=reduction, where=where), n)[1]


@jit("n", "reduction")
def leading_dial(pool: Pool, target: Target, n: int, *, reduction: str = "mean_log", where: Mask = None) -> Scores:
    """`scores.dial` at its `n` best rows. The other rows may get 0, and those outside `where` get -1.

    The fall in regret under any one label bounds a candidate's score from above. So each candidate is scored under
    one label, and only those that can still win are finished.

    Args:
        pool: Log-probabilities of the candidates' labels, under each sample.
        target: The same for the target's points, under the same samples.
        n: How many of the best rows must have their exact score.
        reduction: How the target's normalisers become one number: "mean_log" (4.7), "mean" (4.6) or "max".
        where: The rows that may be picked. By default, all.

    Returns:
        One value for each candidate.

    Raises:
        ValueError: If the shapes are not `[samples, points, classes]`, or do not match.
    """
    check_samples(pool, target)
    check_count("n", n)
    _, candidates, classes = pool.shape
    pool, target = lax.stop_gradient((pool, target))
    allowed = jnp.ones(candidates, bool) if where is None else where
    if 2 * n > candidates or target[0].size * (classes - 1) < _FEW:
        return jnp.where(allowed, dial(pool, target, reduction=reduction), -1)
    sorted_target, now = sort_target(target), regret_now(target, reduction)

    def bound(pool: Pool, sorted_target: SortedTarget) -> Scores:
        return regrets(answers_with(pool, flattest_labels(pool)), sorted_target, reduction)

    step = min(max(block_values(_STEP) // classes, n // 4, 16), candidates)
    queue = min(step * max(candidates // (32 * step), 8), candidates)

    def can_win(bound: Array, row: Array, best: tuple[Array, Array]) -> Array:
        return (bound > 0) & ((bound > best[0][-1]) | ((bound == best[0][-1]) & (row < best[1][-1])))

    def finish_highest(state: tuple) -> tuple:
        """Sorting every bound would take longer than finding them, so the highest are taken a queue at a time."""
        _, bounds, best = state
        highest, order = lax.top_k(bounds, queue)

        def finish(state: tuple) -> tuple:
            done, best = state
            places = done + jnp.arange(step)
            rows = order[places]
            scores = now - contending_regrets(pool[:, rows], sorted_target, reduction).max(1)
            scores = jnp.where((places < queue) & (highest[places] > 0), scores, 0)
            losses, rows = lax.sort((-jnp.append(best[0], scores), jnp.append(best[1], rows)), num_keys=2)
            return done + step, (-losses[:n], rows[:n])

        done, best = lax.while_loop(
            lambda state: (state[0] < queue) & can_win(highest[state[0]], order[state[0]], state[1]), finish, (0, best)
        )
        return done >= queue, bounds.at[order].set(0), best

    bounds = now - map_blocks(
        bound, pool, sorted_target, size=max(block_values(2**21) // (len(pool) * classes), 256), axis=1
    )
    start = (True, jnp.where(allowed, bounds, 0), (jnp.zeros(n, now.dtype), jnp.full(n, -1, jnp.int32)))
    scores, rows = lax.while_loop(lambda state: state[0], finish_highest, start)[2]
    return jnp.where(allowed, jnp.zeros_like(bounds).at[rows].max(scores), -1).astype(pool.dtype)
