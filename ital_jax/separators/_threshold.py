"""A threshold θ, uniform on [0, 1], behind a noisy channel. The clean label of x is 1 where x > θ (3.2)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int, ScalarLike

from ital_jax._numerics import matmul, safe_log, xlogx

Channel = Float[Array, "2 outputs"]


def binary_channel(p: ScalarLike, q: ScalarLike) -> Channel:
    """The binary channel of (A.28).

    Args:
        p: P(y = 0 | v = 1).
        q: P(y = 1 | v = 0).

    Returns:
        The transition matrix.
    """
    return jnp.array([[1 - q, q], [p, 1 - p]])


def thesis_level(transition: Channel) -> Float[Array, ""]:
    """Algorithm 1's quantile, (p − ½) / (p + q − 1). It reaches capacity only on a symmetric channel.

    Args:
        transition: `transition[v, y]` is P(y | v).

    Returns:
        The quantile's level.
    """
    p, q = transition[1, 0], transition[0, 1]
    return (p - 0.5) / (p + q - 1)


def log_ratios(transition: Channel) -> Float[Array, "outputs"]:
    """Each answer's evidence for v = 1. An impossible answer gets a large weight, not an infinite one."""
    logs = jnp.log(jnp.maximum(transition, jnp.finfo(transition.dtype).tiny))
    return logs[1] - logs[0]


def barrier_samples(thresholds: Float[Array, "samples"], x: Float[Array, "points"], transition: Channel) -> Array:
    """The barrier hypotheses (4.8), as the `[samples, points, classes]` that `scores` and `channels` take.

    Args:
        thresholds: One for each hypothesis.
        x: The points on the line.
        transition: `transition[v, y]` is P(y | v).

    Returns:
        The log-probability of each answer, under each hypothesis.
    """
    return safe_log(jnp.asarray(transition))[(x > thresholds[:, None]).astype(int)]


class Steps(NamedTuple):
    """A density that is constant between consecutive `edges`, where its distribution function is `cdf`."""

    edges: Float[Array, "edges"]
    cdf: Float[Array, "edges"]

    def quantile(self, level: ScalarLike) -> Float[Array, ""]:
        right = jnp.clip((self.cdf < level).sum(), 1, len(self.cdf) - 1)
        share = (level - self.cdf[right - 1]) / (self.cdf[right] - self.cdf[right - 1])
        return self.edges[right - 1] + share * (self.edges[right] - self.edges[right - 1])

    def spread(self, centre: ScalarLike) -> Float[Array, ""]:
        """E |θ − centre|."""
        left, right = self.edges[:-1] - centre, self.edges[1:] - centre
        across = (left * left + right * right) / (2 * jnp.where(right > left, right - left, 1))
        return (jnp.diff(self.cdf) * jnp.where((left < 0) & (right > 0), across, abs(left + right) / 2)).sum()

    def information(self, transition: Channel) -> Float[Array, ""]:
        """I(θ; Y | X) in nats for a uniform X, the quantity that Theorem 4 bounds."""
        nodes, weights = np.polynomial.legendre.leggauss(16)
        positive = self.cdf[:-1, None] + jnp.diff(self.cdf)[:, None] * (nodes + 1) / 2
        inputs = jnp.stack([1 - positive, positive], -1)
        terms = matmul(inputs, xlogx(transition).sum(1)) - xlogx(matmul(inputs, transition)).sum(-1)
        return matmul(jnp.diff(self.edges), matmul(terms, weights / 2))


class Threshold(NamedTuple):
    """The queries so far in increasing order, with their answers (chapter 3). Unused places hold 1 and -1.

    They give the exact posterior under any channel, so the channel can be learnt along the way.
    """

    queries: Float[Array, "room"]
    answers: Int[Array, "room"]

    @staticmethod
    def empty(room: int, dtype: DTypeLike = float) -> "Threshold":
        return Threshold(jnp.ones(room, dtype), jnp.full(room, -1, jnp.int32))

    def update(self, x: ScalarLike, y: ScalarLike) -> "Threshold":
        """Add an answer. There must be room for it."""
        place, index = (self.queries < x).sum(), jnp.arange(len(self.queries))

        def insert(old: Array, new: ScalarLike) -> Array:
            return jnp.where(index < place, old, jnp.where(index == place, new, jnp.roll(old, 1))).astype(old.dtype)

        return Threshold(insert(self.queries, x), insert(self.answers, y))

    def posterior(self, transition: Channel) -> Steps:
        """Each answer raises or lowers the density of all θ beyond its query, for which its clean label is 0."""
        edges = jnp.pad(self.queries, 1, constant_values=(0, 1))
        evidence = jnp.where(self.answers >= 0, log_ratios(transition)[self.answers], 0)
        masses = jax.nn.softmax(safe_log(jnp.diff(edges)) - jnp.pad(jnp.cumsum(evidence), (1, 0)))
        return Steps(edges, jnp.pad(jnp.cumsum(masses), (1, 0)))
