"""DIAL (Algorithm 3): IAL over posterior samples. The regret after an answer is defined in `hypothetical.py`."""

import jax.numpy as jnp
from jax import lax

from ital_jax._compile import differentiate_as, jit
from ital_jax._samples import Pool, Scores, Table, Target, check_samples, flat
from ital_jax.scores.hypothetical import (
    SortedTarget,
    answers_with,
    contending_regrets,
    regret_now,
    regrets,
    sort_target,
)


@jit("reduction")
def dial(pool: Pool, target: Target, *, reduction: str = "mean_log") -> Scores:
    """DIAL (Algorithm 3): the fall in the target's regret under the candidate's worst label.

    It is piecewise constant in the pool; `soft_dial` has a useful gradient there.

    Args:
        pool: Log-probabilities of the candidates' labels, under each sample.
        target: The same for the target's points, under the same samples.
        reduction: How the target's normalisers become one number: "mean_log" (4.7), "mean" (4.6) or "max".

    Returns:
        One score for each candidate, which is at least 0.

    Raises:
        ValueError: If the shapes are not `[samples, points, classes]`, or do not match.

    Examples:
        Two equally likely models agree on the first candidate, and disagree on the second:

        >>> import jax.numpy as jnp
        >>> pool = jnp.log(jnp.array([[[0.5, 0.5], [1.0, 0.0]], [[0.5, 0.5], [0.0, 1.0]]]))
        >>> [round(float(score), 2) for score in dial(pool, target=pool[:, 1:])]
        [0.0, 0.69]
    """
    check_samples(pool, target)
    fall = regret_now(target, reduction) - _worst_regrets(lax.stop_gradient(pool), sort_target(target), reduction)
    return jnp.maximum(fall, 0).astype(pool.dtype)


def _worst_regrets(pool: Pool, target: SortedTarget, reduction: str) -> Scores:
    """The greatest regret over each candidate's labels. A gradient needs only that label's."""

    def under_worst_label(table: Table, pool: Pool, target: SortedTarget) -> Scores:
        return regrets(answers_with(pool, table.argmax(1)), target, reduction)

    table = contending_regrets(pool, lax.stop_gradient(target), reduction)
    return differentiate_as(under_worst_label, lambda table, *_: table.max(1))(table, pool, target)


@jit("reduction")
def dial_regret(pool: Pool, target: Target, *, reduction: str = "mean_log") -> Table:
    """Algorithm 3's table S over K: the target's pNML regret if a candidate were given a label.

    Args:
        pool: Log-probabilities of the candidates' labels, under each sample.
        target: The same for the target's points, under the same samples.
        reduction: How the target's normalisers become one number: "mean_log" (4.7), "mean" (4.6) or "max".

    Returns:
        A regret for each candidate and label. A label that every sample rules out has a normaliser of 0.

    Raises:
        ValueError: If the shapes are not `[samples, points, classes]`, or do not match.
    """
    check_samples(pool, target)
    return regrets(flat(pool), sort_target(target), reduction).reshape(pool.shape[1:]).astype(pool.dtype)
