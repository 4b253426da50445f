"""The default model's head for numbers."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ital_jax._numerics import matmul
from ital_jax.gp import manifold
from ital_jax.gp.manifold import Tuning
from ital_jax.models._default._opinions import About, Mask, Opinions, Outputs, grid_mean
from ital_jax.trees import squared_error


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class NumberHead:
    """The warped label is a mixture of the GP's mean and the trees', with Gaussian errors.

    Attributes:
        trees: The trees' share.
        scale: The errors' deviation, over the GP's.
        power: That of the warp.
        bounds: Predictions stay within these, as the inverse warp can grow very fast.
    """

    trees: Float[Array, ""]
    scale: Float[Array, ""]
    power: Float[Array, ""]
    bounds: Float[Array, "2"]

    warped: ClassVar[bool] = True
    slopes: ClassVar[Any] = staticmethod(squared_error)

    @staticmethod
    def targets(y: Array, where: Mask, outputs: int) -> tuple[Outputs, Outputs, Array]:
        return y[:, None], y[:, None], (where.sum() > 2).astype(int)

    @classmethod
    def calibrated(cls, left_out: Opinions, truth: Outputs, where: Mask, about: About, tuning: Tuning) -> "NumberHead":
        count, power = where.sum(), about.power
        labels = manifold.unwarp(truth[:, 0], power)
        low, high = labels.min(where=where, initial=0), labels.max(where=where, initial=0)
        truth, where = truth[: len(left_out.trees), 0], where[: len(left_out.trees)]
        shares = jnp.linspace(0, 1, 21) if left_out.trees.shape[1] else jnp.zeros(1)
        gp, boosted = left_out.gp.mean[:, 0], left_out.trees.sum(1)
        misses = (truth - gp - shares[:, None] * (boosted - gp)) / left_out.gp.deviation
        fit = -where.sum() / 2 * jnp.log((misses**2).sum(1, where=where) + 1e-9)
        share = grid_mean(fit - ((shares - tuning.tree_weight) / 0.2) ** 2 / 2, shares)
        misses = jnp.where(where, abs(truth - gp - share * (boosted - gp)) / left_out.gp.deviation, -1)
        # The scale is that of a Gaussian with the errors' own 90% quantile.
        rank = jnp.floor(0.1 * (where.sum() + 1)).astype(int) - 1
        scale = jnp.where(count > 2, -jnp.sort(-misses)[jnp.maximum(rank, 0)] / 1.645, 1)
        # The left-out labels helped to choose a weight for each column, and so their errors are too small.
        scale *= 1 + (8 + jnp.minimum(about.columns, 64) / 2) / (count + 4)
        return cls(
            share, jnp.maximum(scale, 1e-6), power, jnp.stack([low, high]) + jnp.array([-2, 2]) * (high - low + 1)
        )

    def _centre(self, at: Opinions) -> Array:
        return (1 - self.trees) * at.gp.mean[:, 0] + self.trees * at.trees.sum(1)

    def quantile(self, at: Opinions, z: Any) -> Array:
        """The label at `z` standard deviations."""
        return jnp.clip(manifold.unwarp(self._centre(at) + z * self.scale * at.gp.deviation, self.power), *self.bounds)

    def predict(self, at: Opinions) -> Outputs:
        """The mean and the variance, by Gauss-Hermite quadrature."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(5)
        values, weights = self.quantile(at, nodes[:, None].astype(np.float32)), (weights / weights.sum()).astype("f4")
        mean = matmul(weights, values)
        return jnp.stack([mean, matmul(weights, (values - mean) ** 2)], 1)

    def samples(self, at: Opinions, errors: Float[Array, "samples points outputs"], noise: Array) -> Array:
        z, step = errors[..., 0] / at.gp.deviation, jnp.sqrt(noise) / at.gp.deviation
        spread = (self.quantile(at, z + step) - self.quantile(at, z - step)) / 2
        return jnp.stack([self.quantile(at, z), spread**2 + 1e-12], -1)

    def doubt(self, at: Opinions, tuning: Tuning, relevance: Any = 1.0) -> tuple[Array, Array]:
        """An error matters more where the inverse warp is steep."""
        slope = (self.quantile(at, 0.5) - self.quantile(at, -0.5)) / (self.scale * at.gp.deviation)
        return jnp.clip(slope, 0.1, 10), jnp.ones_like(slope)
