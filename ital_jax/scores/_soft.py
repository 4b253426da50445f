"""A smooth DIAL, for gradients in the candidate."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, ScalarLike

from ital_jax._compile import jit, on_cpu
from ital_jax._numerics import sum_across, widen
from ital_jax._reductions import reduce_target
from ital_jax._samples import Answers, Labels, Pool, Scores, Target, check_samples, flat
from ital_jax.scores._bounded import map_answers
from ital_jax.scores._cpu import soft


def _normalizers(answers: Answers, target: Labels, beta: Array) -> Float[Array, "targets answers"]:
    """Γ = Σ_l Σ_θ w p(l | u, θ), where the weights w are (p(j | x, θ) p(l | u, θ))^β, normalised over θ."""
    return _soft_best(target[:, :, :, None] + answers, jnp.exp(target)[:, :, :, None], beta)


def _soft_best(log_likelihoods: Array, probs: Array, beta: Array) -> Array:
    """Σ_l Σ_θ softmax_θ(β log_likelihoods) probs, for arrays shaped [targets, classes, samples, ...]."""
    possible = log_likelihoods != -jnp.inf
    weights = jax.nn.softmax(beta * jnp.where(possible, log_likelihoods, 0), 2, where=possible)
    return (weights * probs).sum((1, 2))


@jit("reduction")
def soft_dial(pool: Pool, target: Target, beta: ScalarLike, *, reduction: str = "mean_log") -> Scores:
    """DIAL with each maximum, over the samples and over the candidate's labels, made a softmax.

    Args:
        pool: Log-probabilities of the candidates' labels, under each sample.
        target: The same for the target's points, under the same samples.
        beta: The softmax's sharpness, above 0. The score tends to `dial` as it grows.
        reduction: How the target's normalisers become one number: "mean_log" (4.7), "mean" (4.6) or "max".

    Returns:
        One score for each candidate. One that says nothing about θ scores 0; others can be slightly negative.

    Raises:
        ValueError: If the shapes are not `[samples, points, classes]`, or do not match.
    """
    check_samples(pool, target)
    labels = widen(target).transpose(1, 2, 0)
    beta = jnp.asarray(beta, labels.dtype)
    now = reduce_target(_soft_best(labels, jnp.exp(labels), beta)[:, None], reduction)
    table = on_cpu(soft.regrets, _regrets)(flat(pool), labels, beta, reduction).reshape(pool.shape[1:])
    possible = table > reduce_target(jnp.zeros((1, 1), table.dtype), reduction)  # An impossible answer has Γ = 0.
    falls = jnp.where(possible, now - table, 0)
    return sum_across(jax.nn.softmax(-beta * falls, where=possible) * falls).astype(pool.dtype)


def _regrets(answers: Answers, target: Labels, beta: Array, reduction: str) -> Float[Array, "answers"]:
    return map_answers(_normalizers, answers, target, beta, reduction=reduction, depth=len(answers))
