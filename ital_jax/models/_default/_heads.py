"""How each kind of label meets the default model: its targets, and a calibrated prediction from the GP and the trees.

Calibration sees only predictions of rows that were left out: by the GP's closed form, and by the trees' folds.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ital_jax import trees
from ital_jax._numerics import matmul
from ital_jax.gp import manifold
from ital_jax.gp.manifold import Marginals, Tuning

Outputs = Float[Array, "points outputs"]
Mask = Bool[Array, "points"]

_SPREADS = np.float32([0.6, 0.25, 1.0])  # of the log factors of the GP, the trees and the ridge regression
_IRRELEVANT_MARGIN = 30.0  # An irrelevant row counts as this far from the boundary, in logits.
_GUMBEL = 1.28  # A softmax is the argmax under Gumbel noise, which has this deviation.


class Opinions(NamedTuple):
    """What the GP says of some points; and on tables, the trees and a plain ridge regression. Else those are empty."""

    gp: Marginals
    trees: Outputs
    ridge: Outputs


def _ramp(count: Array, half: float) -> Array:
    """From 0 with no labels, through a half at `half` labels, towards 1."""
    return count**2 / (count**2 + half**2)


def _grid_mean(log_weights: Array, values: Array) -> Array:
    """A posterior mean over a grid, which unlike the maximum does not jump from one round to the next."""
    return matmul(jax.nn.softmax(log_weights), values)


class ClassHead(NamedTuple):
    """The logits are `gp` times the GP's z-scores, plus `trees` and `ridge` times those opinions.

    The ridge regression weighs all columns alike. It decides where a few labels fit several explanations, and the learnt
    kernel has bet on one.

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

    warped = False
    slopes = staticmethod(trees.softmax_error)

    @staticmethod
    def targets(y: Array, where: Mask, outputs: int) -> tuple[Outputs, Outputs, Array]:
        """The GP's targets, the trees', and how many independent outputs they count as."""
        one_hot = jax.nn.one_hot(jnp.where(where, y, -1), outputs)
        seen = one_hot.any(0)
        # Labels of one class say nothing about the kernel, and many classes are not independent evidence.
        return one_hot - seen / jnp.maximum(seen.sum(), 1), one_hot, jnp.clip(seen.sum() - 1, 0, 3)

    @classmethod
    def calibrated(cls, left_out: Opinions, truth: Outputs, where: Mask, claims: Array, tuning: Tuning) -> "ClassHead":
        counts, count = truth.sum(0), where.sum().astype(claims.dtype)
        seen, truth, where = counts > 0, truth[: len(left_out.trees)], where[: len(left_out.trees)]
        offsets = claims * seen.sum() / jnp.maximum(count, 1)
        z, possible = left_out.gp.mean / left_out.gp.deviation[:, None], counts - truth > 0
        has_others = (possible & (truth > 0)).any(1)
        on_table = bool(left_out.trees.shape[1])
        steps = np.linspace(-3, 3, 13, dtype=np.float32)
        axes = (
            (steps, steps[2:-2:2], np.arange(-5, 2, dtype=np.float32) * 0.75)
            if on_table
            else (steps, steps[6:7], steps[6:7])
        )
        grid, share = np.stack(np.meshgrid(*axes), -1).reshape(-1, 3), tuning.tree_weight * _ramp(count, 30) * on_table
        centre = jnp.stack([tuning.sharpness * (1 - share), share, tuning.ridge_weight * (1 - _ramp(count, 80))])

        def logits_at(step: Array) -> Outputs:
            gp, boosted, ridge = centre * jnp.exp(step * _SPREADS)
            return gp * z + (boosted * left_out.trees + ridge * left_out.ridge if on_table else 0)

        def fit(step: Array) -> Array:
            log_probs = jax.nn.log_softmax(logits_at(step), where=seen)
            return log_probs.sum(where=(truth > 0) & has_others[:, None]) - (step**2).sum() / 2

        best = _grid_mean(jax.lax.map(fit, grid), jnp.asarray(grid))
        logits = jnp.where(possible, logits_at(best), -1e4)
        right = (jnp.take_along_axis(truth, logits.argmax(1)[:, None], 1)[:, 0] > 0) & has_others
        # A class's only label stands for the classes that have none yet, once there are enough labels to tell.
        weights = where * jnp.where(has_others, 1, _ramp(count, 50))

        def honesty(step: Array) -> Array:
            confidence = jnp.clip(jax.nn.softmax(logits / jnp.exp(step * 0.4)).max(1), 1e-5, 1 - 1e-5)
            return matmul(weights, jnp.log(jnp.where(right, confidence, 1 - confidence))) - step**2 / 2

        steps = jnp.linspace(-3, 6, 37)
        temperature = jnp.exp(0.4 * _grid_mean(jax.lax.map(honesty, steps), steps))
        temperature *= 1 + 20 / (count + 60)  # The left-out labels did help to choose the kernel.
        # With many classes of few labels, each left-out label is far from the rest, and cannot show how often a row that
        # is near a label still has another class. On `banking77`, confidence was 10 to 18 points too high without this.
        temperature *= 1 + 0.45 * _ramp(seen.sum(), 25) * (1 - _ramp(count / jnp.maximum(seen.sum(), 1), 5))
        return cls(seen, offsets, *(centre * jnp.exp(best * _SPREADS)), temperature, count)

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
        late = _ramp(self.count / jnp.maximum(self.seen.sum(), 2), 10) * (self.seen.sum() > 1)
        # While there are many classes with few labels each, a typical row teaches more than a doubtful one.
        trust = 1 - _ramp(self.seen.sum(), 15) * (1 - late)
        doubt, late = doubt**trust, late * trust
        # Irrelevant rows often lie between the classes, so the focus on the boundary must not outweigh their relevance.
        distances = top[:, 0] - top[:, 1], _IRRELEVANT_MARGIN * (1 - relevance) ** 2
        far, irrelevant = (jnp.minimum(tuning.margin_focus * late * distance, 40) for distance in distances)
        return doubt, jnp.sqrt(doubt) * jnp.exp(-jnp.minimum(far + irrelevant, 60))


class NumberHead(NamedTuple):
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

    warped = True
    slopes = staticmethod(trees.squared_error)

    @staticmethod
    def targets(y: Array, where: Mask, outputs: int) -> tuple[Outputs, Outputs, Array]:
        return y[:, None], y[:, None], (where.sum() > 2).astype(int)

    @classmethod
    def calibrated(cls, left_out: Opinions, truth: Outputs, where: Mask, power: Array, tuning: Tuning) -> "NumberHead":
        count, labels = where.sum(), manifold.unwarp(truth[:, 0], power)
        low, high = labels.min(where=where, initial=0), labels.max(where=where, initial=0)
        truth, where = truth[: len(left_out.trees), 0], where[: len(left_out.trees)]
        shares = jnp.linspace(0, 1, 21) if left_out.trees.shape[1] else jnp.zeros(1)
        gp, boosted = left_out.gp.mean[:, 0], left_out.trees.sum(1)
        misses = (truth - gp - shares[:, None] * (boosted - gp)) / left_out.gp.deviation
        fit = -where.sum() / 2 * jnp.log((misses**2).sum(1, where=where) + 1e-9)
        share = _grid_mean(fit - ((shares - tuning.tree_weight) / 0.2) ** 2 / 2, shares)
        misses = jnp.where(where, abs(truth - gp - share * (boosted - gp)) / left_out.gp.deviation, -1)
        # The scale is that of a Gaussian with the errors' own 90% quantile. Few labels have flattered the kernel.
        rank = jnp.floor(0.1 * (where.sum() + 1)).astype(int) - 1
        scale = jnp.where(count > 2, -jnp.sort(-misses)[jnp.maximum(rank, 0)] / 1.645, 1) * (1 + 8 / (count + 4))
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
        values, weights = self.quantile(at, nodes[:, None].astype(np.float32)), np.float32(weights / weights.sum())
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


class SetHead(NamedTuple):
    """Each class has its own log-odds: `slope` times how far the GP's mean is above `threshold`, in deviations."""

    seen: Bool[Array, "outputs"]
    slope: Float[Array, ""]
    threshold: Float[Array, ""]

    warped = False
    slopes = None  # It has no trees.

    @staticmethod
    def targets(y: Array, where: Mask, outputs: int) -> tuple[Outputs, Outputs, Array]:
        members = (where[:, None] & (y > 0)).astype(jnp.float32)
        return members, members, jnp.minimum(members.any(0).sum(), 3) * (where.sum() > 1)

    @classmethod
    def calibrated(cls, left_out: Opinions, truth: Outputs, where: Mask, claims: Array, tuning: Tuning) -> "SetHead":
        counts, truth, where = truth.sum(0), truth[: len(left_out.trees)], where[: len(left_out.trees)]
        counted, steps = where[:, None] & (counts - truth > 0), np.linspace(-3, 3, 17, dtype=np.float32)
        grid = jnp.stack(jnp.meshgrid(steps, steps), -1).reshape(-1, 2)

        def head(step: Array) -> "SetHead":
            return cls(counts > 0, tuning.sharpness * 1.5 * jnp.exp(0.4 * step[0]), 0.4 + 0.07 * step[1])

        def fit(step: Array) -> Array:
            log_odds = head(step)._log_odds(left_out)
            return jax.nn.log_sigmoid((2 * truth - 1) * log_odds).sum(where=counted) - (step**2).sum() / 2

        return head(_grid_mean(jax.lax.map(fit, grid), grid))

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


HEADS: dict[str, Any] = {"classification": ClassHead, "regression": NumberHead, "multilabel": SetHead}
