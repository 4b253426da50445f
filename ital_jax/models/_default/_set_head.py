"""The default model's head for sets of classes."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ital_jax.gp.manifold import Tuning
from ital_jax.models._default._opinions import About, Mask, Opinions, Outputs, grid_mean


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SetHead:
    """Each class has its own log-odds: `slope` times how far the GP's mean is above `threshold`, in deviations."""

    seen: Bool[Array, "outputs"]
    slope: Float[Array, ""]
    threshold: Float[Array, ""]

    warped: ClassVar[bool] = False
    slopes: ClassVar[Any] = None  # It has no trees.

    @staticmethod
    def targets(y: Array, where: Mask, outputs: int) -> tuple[Outputs, Outputs, Array]:
        members = (where[:, None] & (y > 0)).astype(jnp.float32)
        return members, members, jnp.minimum(members.any(0).sum(), 3) * (where.sum() > 1)

    @classmethod
    def calibrated(cls, left_out: Opinions, truth: Outputs, where: Mask, about: About, tuning: Tuning) -> "SetHead":
        counts, truth, where = truth.sum(0), truth[: len(left_out.trees)], where[: len(left_out.trees)]
        counted, steps = where[:, None] & (counts - truth > 0), np.linspace(-3, 3, 17, dtype=np.float32)
        grid = jnp.stack(jnp.meshgrid(steps, steps), -1).reshape(-1, 2)

        def head(step: Array) -> "SetHead":
            return cls(counts > 0, tuning.sharpness * 1.5 * jnp.exp(0.4 * step[0]), 0.4 + 0.07 * step[1])

        def fit(step: Array) -> Array:
            log_odds = head(step)._log_odds(left_out)
            return jax.nn.log_sigmoid((2 * truth - 1) * log_odds).sum(where=counted) - (step**2).sum() / 2

        return head(grid_mean(jax.lax.map(fit, grid), grid))

    def _log_odds(self, at: Opinions, errors: Any = 0) -> Outputs:
        return self.slope * (at.gp.mean + errors - self.threshold) / at.gp.deviation[:, None]

    def predict(self, at: Opinions) -> Outputs:
        """The log-probability of each class on its own."""
        return jnp.where(self.seen, jax.nn.log_sigmoid(self._log_odds(at)), -jnp.inf)

    def samples(self, at: Opinions, errors: Float[Array, "samples points outputs"], noise: Array) -> Array:
        return jnp.where(self.seen, jax.nn.log_sigmoid(self._log_odds(at, errors / self.slope)), -jnp.inf)

    def doubt(self, at: Opinions, tuning: Tuning, relevance: Any = 1.0) -> tuple[Array, Array]:
        """Both are the number of classes on which two draws of a point's label would differ."""
        probs = jnp.exp(self.predict(at))
        doubt = 0.05 + 2 * (probs * (1 - probs)).sum(1)
        return doubt, doubt
