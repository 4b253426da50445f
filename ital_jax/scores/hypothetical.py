"""The target's pNML regret after hypothetical answers: the parts from which DIAL and its searches are built.

An answer is given as its log-likelihood under each sample, so several answers together are their sum.
"""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from ital_jax._compile import on_cpu
from ital_jax._numerics import widen
from ital_jax._reductions import reduce_target
from ital_jax._samples import Answers, Labels, Pool, Table, Target, flat
from ital_jax.scores._bounded import map_answers, map_points
from ital_jax.scores._cpu import dial as cpu_dial
from ital_jax.scores._cpu import one_pass
from ital_jax.scores._pnml import pnml_normalizer


def _normalizers(answers: Answers, target: Labels) -> Float[Array, "targets answers"]:
    """Γ = Σ_l p(l | u, θ̂), where θ̂ maximises the likelihood of the answer and of l together (5.5)."""
    joint = target[:, :, :, None] + answers
    at_best = jnp.take_along_axis(target, joint.argmax(2), 2)
    return jnp.where(joint.max(2) == -jnp.inf, 0, jnp.exp(at_best)).sum(1)


class SortedTarget(NamedTuple):
    """The target's log-probabilities with their samples in `order`."""

    log_probs: Labels
    order: Int[Array, "samples"]


def sort_target(target: Target) -> SortedTarget:
    """Put the samples in an order that depends on their values alone, so that "the first on a tie" does too.

    Args:
        target: The target's samples.

    Returns:
        The sorted samples, and their order.
    """
    bits = lax.bitcast_convert_type(lax.stop_gradient(flat(target)).astype(jnp.float32), jnp.uint32)
    mixed = (bits ^ (bits >> 15)) * jnp.uint32(0x9E3779B1) + jnp.arange(bits.shape[1], dtype=jnp.uint32)
    mixed = (mixed ^ (mixed >> 16)) * jnp.uint32(0x85EBCA6B)
    order = jnp.argsort((mixed ^ (mixed >> 13)).sum(1, dtype=jnp.uint32))
    return SortedTarget(widen(target)[order].transpose(1, 2, 0), order)


def regret_now(target: Target, reduction: str) -> Float[Array, ""]:
    """The target's regret before any answer.

    Args:
        target: The target's samples.
        reduction: How the target's normalisers become one number: "mean_log" (4.7), "mean" (4.6) or "max".

    Returns:
        One number.
    """
    return reduce_target(pnml_normalizer(widen(target))[:, None], reduction)[0]


def regrets(answers: Answers, target: SortedTarget, reduction: str) -> Float[Array, "answers"]:
    """The target's regret after each of these answers.

    Args:
        answers: Each hypothetical answer's log-likelihood under each sample.
        target: What `sort_target` returns.
        reduction: How the target's normalisers become one number: "mean_log" (4.7), "mean" (4.6) or "max".

    Returns:
        One regret for each answer.
    """
    return on_cpu(cpu_dial.regrets, _regrets)(answers, *target, reduction)


def _regrets(answers: Answers, target: Labels, order: Array, reduction: str) -> Float[Array, "answers"]:
    def in_order(answers: Answers, target: Labels, order: Array) -> Array:
        return _normalizers(answers[order], target)

    return map_answers(in_order, answers, target, order, reduction=reduction, depth=len(order))


def contending_regrets(pool: Pool, target: SortedTarget, reduction: str) -> Table:
    """The regret after each label of each candidate. A label that is not the candidate's worst may get `-inf`.

    Args:
        pool: Log-probabilities of the candidates' labels, under each sample.
        target: What `sort_target` returns.
        reduction: How the target's normalisers become one number: "mean_log" (4.7), "mean" (4.6) or "max".

    Returns:
        A table with a row for each candidate, and a column for each label.
    """

    def every_label(pool: Pool, target: Labels, order: Array, reduction: str) -> Table:
        return _regrets(flat(pool), target, order, reduction).reshape(pool.shape[1:])

    return on_cpu(cpu_dial.contending_regrets, every_label)(pool, *target, reduction)


def answers_with(pool: Pool, labels: Int[Array, "candidates"]) -> Answers:
    """Each candidate's answer with this label.

    Args:
        pool: Log-probabilities of the candidates' labels, under each sample.
        labels: A label for each candidate.

    Returns:
        Their log-likelihoods, as `regrets` takes them.
    """
    return flat(pool)[:, jnp.arange(len(labels)) * pool.shape[2] + labels]


def flattest_labels(pool: Pool) -> Int[Array, "candidates"]:
    """Each candidate's label that tells the samples apart least, which is nearly always its worst.

    Args:
        pool: Log-probabilities of the candidates' labels, under each sample.

    Returns:
        One label for each candidate.
    """

    def flattest(mean: Table, mean_square: Table) -> Array:
        return (mean**2 / jnp.maximum(mean_square, 1e-14)).argmax(1)

    def plain(pool: Pool) -> Array:
        probs = jnp.exp(widen(pool))
        return flattest(probs.mean(0), (probs**2).mean(0))

    return on_cpu(partial(one_pass.of_moments, flattest), partial(map_points, plain))(pool)
