"""What the heads share. A head turns one kind of label into targets, and the opinions into a calibrated prediction.

Calibration sees only predictions of rows that were left out: by the GP's closed form, and by the trees' folds.
"""

from typing import NamedTuple

import jax
from jaxtyping import Array, Bool, Float, Int

from ital_jax._numerics import matmul
from ital_jax.gp.manifold import Marginals

Outputs = Float[Array, "points outputs"]
Mask = Bool[Array, "points"]


class Opinions(NamedTuple):
    """What the GP says of some points; and on tables, the trees and a plain ridge regression. Else those are empty."""

    gp: Marginals
    trees: Outputs
    ridge: Outputs


class About(NamedTuple):
    """What else a head may know when it is calibrated.

    Attributes:
        claims: The mean of each of the GP's outputs over the target.
        power: That of the warp of numeric labels.
        columns: How many columns have a learnt weight.
    """

    claims: Float[Array, "outputs"]
    power: Float[Array, ""]
    columns: Int[Array, ""]


def ramp(count: Array, half: float) -> Array:
    """From 0 with no labels, through a half at `half` labels, towards 1."""
    return count**2 / (count**2 + half**2)


def grid_mean(log_weights: Array, values: Array) -> Array:
    """A posterior mean over a grid, which unlike the maximum does not jump from one round to the next."""
    return matmul(jax.nn.softmax(log_weights), values)
