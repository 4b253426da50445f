"""The default model's head for classes."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ital_jax._numerics import matmul
from ital_jax.gp.manifold import Tuning
from ital_jax.models._default._opinions import About, Mask, Opinions, Outputs, grid_mean, ramp
from ital_jax.trees import softmax_error

_SPREADS = np.array([0.6, 0.25, 1.0], np.float32)  # of the log factors of the GP, the trees and the ridge regression
_IRRELEVANT_MARGIN = 30.0  # An irrelevant row counts as this far from the boundary, in logits.
_GUMBEL = 1.28  # A softmax is the argmax under Gumbel noise, which has this deviation.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ClassHead:
    """The logits are `gp` times the GP's z-scores, plus `trees` and `ridge` times those opinions.

    The ridge regression weighs all columns alike. It decides where a few labels fit several explanations, and the
    learnt kernel has bet on one.

    Attributes:
        seen: The classes that have a label.
        offsets: Subtracted from the GP's means. A class's first label can claim too much of the target.
        temperature: Divides the logits of a prediction, so that its confidence is as often right as it says.
    """

    seen: Bool[Array, "outputs"]
    offsets: Float[Array, "outputs"]
    gp: Float[Array, ""]
    trees: Float[Array, ""]
    ridge: Float[Array, ""]
    temperature: Float[Array, ""]
    count: Float[Array, ""]

    warped: ClassVar[bool] = False
    slopes: ClassVar[Any] = staticmethod(softmax_error)

    @staticmethod
    def targets(y: Array, where: Mask, outputs: int) -> tuple[Outputs, Outputs, Array]:
        """The GP's targets, the trees', and how many independent outputs they count as."""
        one_hot = jax.nn.one_hot(jnp.where(where, y, -1), outputs)
        seen = one_hot.any(0)
        # Labels of one class say nothing about the kernel, and many classes are not independent evidence.
        return one_hot - seen / jnp.maximum(seen.sum(), 1), one_hot, jnp.clip(seen.sum() - 1, 0, 3)

    @classmethod
    def calibrated(cls, left_out: Opinions, truth: Outputs, where: Mask, about: About, tuning: Tuning) -> "ClassHead":
        counts, count = truth.sum(0), where.sum().astype(truth.dtype)
        seen, truth, where = counts > 0, truth[: len(left_out.trees)], where[: len(left_out.trees)]
        offsets = about.claims * seen.sum() / jnp.maximum(count, 1)
        z, possible = left_out.gp.mean / left_out.gp.deviation[:, None], counts - truth > 0
        has_others = (possible & (truth > 0)).any(1)
        on_table = bool(left_out.trees.shape[1])
        steps = np.linspace(-3, 3, 13, dtype=np.float32)
        axes = (
            (steps, steps[2:-2:2], np.arange(-5, 2, dtype=np.float32) * 0.75)
            if on_table
            else (steps, steps[6:7], steps[6:7])
        )
        grid, share = np.stack(np.meshgrid(*axes), -1).reshape(-1, 3), tuning.tree_weight * ramp(count, 30) * on_table
        centre = jnp.stack([tuning.sharpness * (1 - share), share, tuning.ridge_weight * (1 - ramp(count, 80))])

        def logits_at(step: Array) -> Outputs:
            gp, boosted, ridge = centre * jnp.exp(step * _SPREADS)
            return gp * z + (boosted * left_out.trees + ridge * left_out.ridge if on_table else 0)

        def fit(step: Array) -> Array:
            log_probs = jax.nn.log_softmax(logits_at(step), where=seen)
            return log_probs.sum(where=(truth > 0) & has_others[:, None]) - (step**2).sum() / 2

        best = grid_mean(jax.lax.map(fit, grid), jnp.asarray(grid))
        logits = jnp.where(possible, logits_at(best), -1e4)
        right = (jnp.take_along_axis(truth, logits.argmax(1)[:, None], 1)[:, 0] > 0) & has_others
        # A class's only label stands for the classes that have none yet, once there are enough labels to tell.
        weights = where * jnp.where(has_others, 1, ramp(count, 50))

        def honesty(step: Array) -> Array:
            confidence = jnp.clip(jax.nn.softmax(logits / jnp.exp(step * 0.4)).max(1), 1e-5, 1 - 1e-5)
            return matmul(weights, jnp.log(jnp.where(right, confidence, 1 - confidence))) - step**2 / 2

        heats = jnp.linspace(-3, 6, 37)
        temperature = jnp.exp(0.4 * grid_mean(jax.lax.map(honesty, heats), heats))
        temperature *= 1 + 20 / (count + 60)  # The left-out labels did help to choose the kernel.
        # With many classes of few labels, each left-out label is far from the rest, and cannot show how often a row
        # near a label still has another class. On `banking77`, confidence was 10 to 18 points too high without this.
        temperature *= 1 + 0.45 * ramp(seen.sum(), 25) * (1 - ramp(count / jnp.maximum(seen.sum(), 1), 5))
        gp, boosted, ridge = centre * jnp.exp(best * _SPREADS)
        return cls(seen, offsets, gp, boosted, ridge, temperature, count)

    def _logits(self, at: Opinions) -> Outputs:
        z = (at.gp.mean - self.offsets) / at.gp.deviation[:, None]
        return self.gp * z + (self.trees * at.trees + self.ridge * at.ridge if at.trees.shape[1] else 0)

    def predict(self, at: Opinions) -> Outputs:
        """Log-probabilities."""
        return jax.nn.log_softmax(self._logits(at) / self.temperature, where=self.seen)

    def samples(self, at: Opinions, errors: Float[Array, "samples points outputs"], noise: Array) -> Array:
        logits = self._logits(at) / self.temperature * at.gp.deviation[:, None] + _GUMBEL * errors
        return jax.nn.log_softmax(logits / jnp.sqrt(noise), where=self.seen)

    def doubt(self, at: Opinions, tuning: Tuning, relevance: Any = 1.0) -> tuple[Array, Array]:
        """How much a point matters as a reference, and how much it is worth as a candidate.

        Both grow with the chance that two draws of its label differ. As labels arrive, that chance is trusted more.
        """
        sharp = tuning.sharpness / (self.gp + tuning.sharpness * self.trees + self.ridge * bool(at.ridge.shape[1]) / 2)
        probs = jax.nn.softmax(self._logits(at) * sharp, where=self.seen)
        doubt = jnp.where(self.seen.sum() > 1, jnp.maximum(1 - (probs * probs).sum(1), 0.01), 1)
        top = jax.lax.top_k(jnp.where(self.seen, self._logits(at), -30), 2)[0]
        late = ramp(self.count / jnp.maximum(self.seen.sum(), 2), tuning.focus_after) * (self.seen.sum() > 1)
        # While there are many classes with few labels each, a typical row teaches more than a doubtful one.
        trust = 1 - ramp(self.seen.sum(), 15) * (1 - late)
        doubt, late = doubt**trust, late * trust
        # Irrelevant rows often lie between the classes, so the focus on the boundary must not outweigh their relevance.
        distances = top[:, 0] - top[:, 1], _IRRELEVANT_MARGIN * (1 - relevance) ** 2
        far, irrelevant = (jnp.minimum(tuning.margin_focus * late * distance, 40) for distance in distances)
        return doubt, jnp.sqrt(doubt) * jnp.exp(-jnp.minimum(far + irrelevant, 60))
