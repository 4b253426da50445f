"""UAL over samples, which is EPIG: the information that a candidate's label holds about the target's."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from ital_jax._compile import jit, on_cpu
from ital_jax._numerics import excess_log, matmul, sum_across, widen
from ital_jax._samples import Answers, Labels, Pool, Scores, Target, Weights, check_samples, flat, sample_weights
from ital_jax.scores._bounded import map_answers
from ital_jax.scores._cpu import epig as cpu_epig
from ital_jax.scores._information import as_information


def _information(answers: Answers, target: Labels, weights: Weights) -> Float[Array, "targets answers"]:
    """Answer j's share of I(y_x; y_u) = Σ_j Σ_l p(j, l) log(p(j, l) / (p(j) p(l))) (appendix B.3)."""
    weighted, probs = weights[:, None] * jnp.exp(answers), jnp.exp(target)
    joint, independent = matmul(probs, weighted), matmul(probs, weights)[:, :, None] * weighted.sum(0)
    floor = jnp.finfo(joint.dtype).tiny ** 0.4  # The gradient divides by its square.
    return (independent * excess_log(joint / jnp.maximum(independent, floor))).sum(1)


@jit()
def epig(pool: Pool, target: Target, *, log_weights: Weights | None = None) -> Scores:
    """UAL over samples, or EPIG (appendix B.3): the mean over the target of I(y_x; y_u).

    Args:
        pool: Log-probabilities of the candidates' labels, under each sample.
        target: The same for the target's points, under the same samples.
        log_weights: The samples' weights, such as the capacity-achieving prior of Theorem 1. By default equal.

    Returns:
        One score for each candidate, in nats.

    Raises:
        ValueError: If the shapes are not `[samples, points, classes]`, or do not match.

    Examples:
        Two equally likely models agree on the first candidate, and disagree on the second:

        >>> import jax.numpy as jnp
        >>> pool = jnp.log(jnp.array([[[0.5, 0.5], [0.9, 0.1]], [[0.5, 0.5], [0.1, 0.9]]]))
        >>> [round(float(score), 2) for score in epig(pool, target=pool[:, 1:])]
        [0.0, 0.22]
    """
    check_samples(pool, target)
    shares = on_cpu(cpu_epig.mean_information, _mean_information)(flat(pool), target, sample_weights(pool, log_weights))
    return as_information(sum_across(shares.reshape(pool.shape[1:])), pool)


def _mean_information(answers: Answers, target: Target, weights: Weights) -> Float[Array, "answers"]:
    return map_answers(_information, answers, widen(target).transpose(1, 2, 0), weights, reduction="mean", depth=1)
