"""Successive posterior matching (Algorithm 1)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, ScalarLike

from ital_jax.separators._threshold import Channel, Threshold, log_ratios, thesis_level

Vector = Float[Array, "dim"]


class Successive(NamedTuple):
    """Algorithm 1: the same number of labels for each coordinate in turn, at the thesis's quantile.

    The first coordinate's labels settle the normal's sign. Each later one is a threshold: the angle by which the unit
    estimate so far must turn towards that coordinate's axis.
    """

    transition: Channel
    level: Float[Array, ""]
    estimate: Vector
    angle: Threshold
    calls: Int[Array, ""]

    @staticmethod
    def start(dim: int, budget: int, transition: Channel) -> "Successive":
        estimate, angle = jnp.zeros(dim, transition.dtype), Threshold.empty(budget // dim, transition.dtype)
        return Successive(transition, thesis_level(transition), estimate, angle, jnp.array(0))

    @property
    def finished(self) -> Array:
        return self.calls >= len(self.estimate) * len(self.angle.queries)

    def query(self) -> Vector:
        angle = jnp.pi * (self._position() - 0.5)
        return jnp.where(self._first, self._axis, jnp.sin(angle) * self.estimate - jnp.cos(angle) * self._axis)

    def update(self, y: ScalarLike) -> "Successive":
        angle, room = self.angle.update(self._position(), y), len(self.angle.queries)
        turn = jnp.pi * (angle.posterior(self.transition).quantile(0.5) - 0.5)
        sign = jnp.where(log_ratios(self.transition)[angle.answers].sum() > 0, 1, -1)
        turned = jnp.where(self._first, sign * self._axis, jnp.cos(turn) * self.estimate + jnp.sin(turn) * self._axis)
        closes = ((self.calls + 1) % room == 0) & ~self.finished
        estimate, angle = jax.tree.map(
            lambda a, b: jnp.where(closes, a, b), (turned, Threshold.empty(room, turned.dtype)), (self.estimate, angle)
        )
        return self._replace(estimate=estimate, angle=angle, calls=self.calls + 1)

    def normal(self) -> Vector:
        return self.estimate / jnp.linalg.norm(self.estimate)

    def _position(self) -> Array:
        return self.angle.posterior(self.transition).quantile(self.level)

    @property
    def _first(self) -> Array:
        return self.calls < len(self.angle.queries)

    @property
    def _axis(self) -> Vector:
        return jnp.zeros_like(self.estimate).at[self.calls // len(self.angle.queries) % len(self.estimate)].set(1)
