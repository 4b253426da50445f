"""Theorem 1 and (2.12), for a finite class of hypotheses. All in nats.

`training[m, o]` is the log-probability under hypothesis `m` of outcome `o` of the training, as from `labellings`.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from ital_jax._compile import jit
from ital_jax._numerics import matmul, widen, xlogx
from ital_jax._samples import Pool, Target, Weights, check_samples, flat, sample_weights
from ital_jax.channels._capacity import Prior, Solution, maximize
from ital_jax.scores import bald

Training = Float[Array, "samples outcomes"]

_MOST_OUTCOMES = 2**20


@jit()
def labellings(points: Pool) -> Training:
    """The log-probability of every labelling of these training points. The first point's label varies slowest.

    Args:
        points: Each hypothesis's log-probabilities of the training points' labels.

    Returns:
        A row for each hypothesis, and a column for each labelling.

    Raises:
        ValueError: If there are more than 2²⁰ labellings.
    """
    check_samples(points)
    samples, count, classes = points.shape
    if classes**count > _MOST_OUTCOMES:
        raise ValueError(f"{count} points have {classes}^{count} labellings; at most {_MOST_OUTCOMES} are enumerated")
    table = jnp.zeros((samples, 1), points.dtype)
    for point in range(count):
        table = (table[:, :, None] + points[:, point, None]).reshape(samples, -1)
    return table


@jit()
def regrets(training: Training, target: Target, prior: Prior) -> Prior:
    """Each hypothesis's expected log-loss regret (2.7) against the Bayes prediction (2.9) under `prior`.

    Args:
        training: Each hypothesis's log-probability of each outcome of the training, as from `labellings`.
        target: Each hypothesis's log-probabilities of the target's labels.
        prior: The probability of each hypothesis.

    Returns:
        One regret for each hypothesis, in nats.
    """
    check_samples(target)
    likelihood, truth = jnp.exp(widen(training)), jnp.exp(widen(flat(target)))
    floor = jnp.finfo(truth.dtype).tiny ** 0.4
    joint = likelihood.T * prior
    prediction = matmul(joint / jnp.maximum(joint.sum(1, keepdims=True), floor), truth)
    expected_log = matmul(likelihood, jnp.log(jnp.maximum(prediction, floor)))
    return (xlogx(truth) - truth * expected_log).sum(1) / target.shape[1]


@jit()
def minimax_regret(training: Training, target: Target) -> Solution:
    """Theorem 1: max over π of I(Y; θ | X, training), and the π that reaches it.

    Pass `log_weights=jnp.log(solution.prior)` to `scores.epig` for UAL under that prior.

    Args:
        training: Each hypothesis's log-probability of each outcome of the training, as from `labellings`.
        target: Each hypothesis's log-probabilities of the target's labels.

    Returns:
        The regret in nats, the prior π, and a bound on the error.
    """
    return maximize(lambda prior: regrets(training, target, prior), sample_weights(target, None))


class Split(NamedTuple):
    """I(θ; Y | X, training) = before + exploitation − exploration (2.12)."""

    before: Float[Array, ""]  # I(θ; Y | X)
    exploitation: Float[Array, ""]  # I(θ; training | X, Y)
    exploration: Float[Array, ""]  # I(θ; training), which is BALD


@jit()
def ual_split(training: Training, target: Target, *, log_weights: Weights | None = None) -> Split:
    """The three terms of (2.12).

    Args:
        training: Each hypothesis's log-probability of each outcome of the training, as from `labellings`.
        target: Each hypothesis's log-probabilities of the target's labels.
        log_weights: The hypotheses' weights. By default they are equal.

    Returns:
        The terms, in nats.
    """
    weights = sample_weights(target, log_weights)
    before = bald(target, log_weights=log_weights).mean()
    exploration = bald(jnp.pad(training, ((0, 0), (0, 1)), constant_values=-jnp.inf)[:, None], log_weights=log_weights)[
        0
    ]
    return Split(before, matmul(weights, regrets(training, target, weights)) - before + exploration, exploration)
