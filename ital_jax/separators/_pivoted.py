"""Posterior matching on independent thresholds, so that labels can go where they are needed."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, ScalarLike

from ital_jax import channels
from ital_jax._numerics import matmul
from ital_jax.separators._successive import Vector
from ital_jax.separators._threshold import Channel, Threshold, binary_channel, log_ratios

_REVIEW = 128  # calls between two estimates of an unknown channel
_MOST_ROOM = 1024  # labels for one threshold


class _Beliefs(NamedTuple):
    """The channel, and for each threshold its next query, its median, and how much it needs a label."""

    transition: Channel
    level: Float[Array, ""]
    summaries: Float[Array, "dim 3"]


class Pivoted(NamedTuple):
    """The default rule. In Algorithm 1 each angle rests on the ones before it, so none can be revisited. Here:

    1. One label for each axis of a random frame, in which any normal is dense, gives a `pivot` near the normal.
    2. A few labels for the pivot and its opposite settle which of them is.
    3. The normal is the pivot plus a slope along each axis at right angles to it. Each slope is a threshold of its own.
       Every label goes to the one whose posterior is widest, at the capacity-achieving quantile.

    An unknown channel is estimated by EM from all the answers. It must be binary, with p + q < 1.
    """

    frame: Float[Array, "dim dim"]
    pivot: Vector
    vote: Float[Array, ""]
    slopes: Threshold
    beliefs: _Beliefs
    learning: Bool[Array, ""]
    checks: Int[Array, ""]
    calls: Int[Array, ""]

    @staticmethod
    def start(key: PRNGKeyArray, dim: int, budget: int, transition: Channel | None) -> "Pivoted":
        channel = binary_channel(0.2, 0.2) if transition is None else transition
        # Enough checks to get the sign wrong once in a million times (Bhattacharyya), if the budget allows.
        overlap = jnp.clip(jnp.sqrt(channel[0] * channel[1]).sum(), 1e-6, 1 - 1e-6)
        checks = jnp.clip(jnp.ceil(jnp.log(1e-6) / jnp.log(overlap)), 1, max(budget // (2 * dim + 2), 1)).astype(int)
        room = min(3 * budget // dim + 16, _MOST_ROOM)
        slopes = jax.vmap(lambda: Threshold.empty(room, channel.dtype), axis_size=dim)()
        frame, zero = jax.random.orthogonal(key, dim, dtype=channel.dtype), jnp.zeros((), channel.dtype)
        learning = jnp.array(transition is None)
        return Pivoted(
            frame, jnp.zeros_like(frame[0]), zero, slopes, _believe(slopes, channel), learning, checks, jnp.array(0)
        )

    @property
    def finished(self) -> Array:
        """Whether every slope is as sharp as the dtype or its room allows."""
        return (self._stage == 2) & (self.beliefs.summaries[1:, 2].max(initial=0) == 0)

    def query(self) -> Vector:
        row = self._neediest()
        slope = self._slope(self.beliefs.summaries[row, 0])
        across = (slope * self._direction() - self._reflect(self.frame[row])) * lax.rsqrt(1 + slope * slope)
        check = self._check_sign * self.pivot / jnp.maximum(jnp.linalg.norm(self.pivot), 1)
        return lax.select_n(self._stage, self.frame[self.calls % len(self.frame)], check, across)

    def update(self, y: ScalarLike) -> "Pivoted":
        transition, level, summaries = self.beliefs
        evidence, row = log_ratios(transition)[y], self._neediest()
        old = Threshold(*(field[row] for field in self.slopes))
        added = old.update(summaries[row, 0], y)
        new = jax.tree.map(lambda a, b: jnp.where((self._stage == 2) & (summaries[row, 2] > 0), a, b), added, old)
        slopes = Threshold(*(field.at[row].set(part) for field, part in zip(self.slopes, new, strict=True)))
        new = Threshold(*(field[row] for field in slopes))  # Reading the row back lets XLA write it in place.
        beliefs = _Beliefs(transition, level, summaries.at[row].set(_summarize(new, transition, level)))
        review = self.learning & (self._stage == 2) & (self.calls % _REVIEW == 0)
        step = jnp.where(evidence > 0, 1, -1) * self.frame[self.calls % len(self.frame)]
        return self._replace(
            pivot=self.pivot + jnp.where(self._stage == 0, step, 0),
            vote=self.vote + jnp.where(self._stage == 1, self._check_sign * evidence, 0),
            slopes=slopes,
            beliefs=lax.cond(review, lambda: _believe(slopes, _estimate_channel(slopes, transition)), lambda: beliefs),
            calls=self.calls + 1,
        )

    def normal(self) -> Vector:
        normal = self._direction() + self._reflect(matmul(self._slope(self.beliefs.summaries[1:, 1]), self.frame[1:]))
        return normal / jnp.linalg.norm(normal)

    def draw(self, key: PRNGKeyArray) -> Vector:
        """A normal from the posterior."""
        levels = jax.random.uniform(key, self.pivot.shape, self.pivot.dtype, minval=1e-12)
        drawn = jax.vmap(lambda one, level: one.posterior(self.beliefs.transition).quantile(level))(self.slopes, levels)
        return self._replace(
            beliefs=self.beliefs._replace(summaries=self.beliefs.summaries.at[:, 1].set(drawn))
        ).normal()

    @property
    def _stage(self) -> Array:
        return (self.calls >= len(self.frame)).astype(jnp.int32) + (self.calls >= len(self.frame) + self.checks)

    @property
    def _check_sign(self) -> Array:
        return 1 - 2 * ((self.calls - len(self.frame)) % 2)

    def _neediest(self) -> Array:
        return self.beliefs.summaries[:, 2].at[0].set(-1).argmax()  # The pivot takes the place of the first axis.

    def _direction(self) -> Vector:
        return jnp.where(self.vote < 0, -1, 1) * self.pivot / len(self.pivot) ** 0.5

    def _reflect(self, x: Vector) -> Vector:
        """The reflection that takes the frame's first axis onto the pivot's line."""
        mirror = self._direction() + jnp.where(matmul(self._direction(), self.frame[0]) < 0, -1, 1) * self.frame[0]
        return x - 2 * mirror * matmul(mirror, x) / matmul(mirror, mirror)

    def _slope(self, position: Array) -> Array:
        """A uniform threshold is a Cauchy slope, whose scale is that of a good pivot's."""
        return 0.6 / len(self.pivot) ** 0.5 * jnp.tan(jnp.pi * (position - 0.5))


def _summarize(slope: Threshold, transition: Channel, level: Array) -> Float[Array, "3"]:
    posterior = slope.posterior(transition)
    median = posterior.quantile(0.5)
    spread = posterior.spread(median)
    is_open = (slope.answers[-1] < 0) & (spread > 2 * jnp.finfo(spread.dtype).eps)
    need = spread / (jnp.sin(jnp.pi * median) ** 2 + spread)  # The first term turns it into the slope's units.
    return jnp.stack([posterior.quantile(level), median, jnp.where(is_open, need, 0)])


def _believe(slopes: Threshold, transition: Channel) -> _Beliefs:
    level = channels.capacity(transition)[1][1]
    return _Beliefs(transition, level, jax.vmap(_summarize, (0, None, None))(slopes, transition, level))


def _estimate_channel(slopes: Threshold, transition: Channel) -> Channel:
    """One step of EM: count each answer under the posterior of its clean label, beside a few imagined ones."""
    positive = jax.vmap(lambda one: one.posterior(transition).cdf[1:-1])(slopes).ravel()
    answers = jax.nn.one_hot(slopes.answers.ravel(), transition.shape[1], dtype=positive.dtype)
    counts = (
        matmul(jnp.stack([1 - positive, positive]), answers)
        + 1
        + 3 * jnp.eye(2, transition.shape[1], dtype=positive.dtype)
    )
    return counts / counts.sum(1, keepdims=True)
