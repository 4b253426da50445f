"""A model's error on the target, from its own doubt there and from how its doubt has fared on left-out labels.

Picked labels lie where the model doubts, so their plain error rate says little. What they do show is how often the
model is wrong at each level of doubt, and that curve is carried over to the target.
"""

from typing import Any

import numpy as np
from jaxtyping import ArrayLike, Bool, Float

from ital_jax._eager import namespace
from ital_jax.estimates._intervals import Interval, deviations

# The curve has a shift and a slope in the log-odds, and a share of errors that no doubt foretells. These are the
# steps of its prior in each, in standard deviations.
_SHIFTS, _SLOPES, _BLIND = (
    part.reshape(-1, 1) for part in np.meshgrid(np.linspace(-2, 2, 9), np.linspace(-2, 2, 7), np.linspace(-2, 2, 5))
)


def error_rate(
    left_out_doubt: Float[Any, "labels"],
    wrong: Bool[Any, "labels"],
    doubt: Float[Any, "points"],
    weights: Float[Any, "points"],
    level: float = 0.9,
) -> Interval:
    """The share of the target that is predicted wrongly.

    Args:
        left_out_doubt: For each label, the model's own chance of being wrong about it, without having seen it.
        wrong: Whether it was wrong.
        doubt: The model's chance of being wrong at each point of the target.
        weights: How much each of those points counts.
        level: The probability of the interval.

    Returns:
        The estimate, with its interval.
    """
    xp, count = namespace(left_out_doubt, wrong, doubt, weights), len(wrong)

    def curves(doubt: Any) -> Any:
        doubt = xp.clip(doubt, 1e-4, 1 - 1e-4)
        log_odds = 0.8 * _SHIFTS + np.exp(0.25 * _SLOPES - 0.1) * xp.log(doubt / (1 - doubt))
        blind = (0.01 + 0.5 / (count + 10)) * np.exp(_BLIND)
        return xp.clip(blind + (1 - blind) / (1 + xp.exp(-log_odds)), 1e-6, 1 - 1e-6)

    chances = curves(left_out_doubt)
    fit = xp.log(xp.where(wrong, chances, 1 - chances)).sum(1) - (_SHIFTS**2 + _SLOPES**2 + _BLIND**2)[:, 0] / 2
    posterior = xp.exp(fit - fit.max())
    posterior = posterior / posterior.sum()
    # As an angle, a share has about the same uncertainty whatever its size.
    angles = xp.arcsin(xp.sqrt(curves(doubt) @ weights / weights.sum()))
    mean = posterior @ angles
    # The left-out labels did help to choose the model's settings, and they miss some kinds of row. What that adds to
    # the error and to its spread was measured on the benchmark's tuning tables.
    centre = mean + 0.42 / count**0.5 - 0.008
    half = 1.2 * deviations(level) * xp.sqrt(posterior @ (angles - mean) ** 2 + 0.02**2 + 0.52**2 / count)
    return Interval(*(xp.sin(xp.clip(angle, 0, np.pi / 2)) ** 2 for angle in (centre, centre - half, centre + half)))


def root_mean_square(
    left_out_variance: Float[Any, "labels"],
    squared_error: Float[Any, "labels"],
    variance: Float[Any, "points"],
    weights: Float[Any, "points"],
    level: float = 0.9,
) -> Interval:
    """The RMSE on the target: the model's own variance there, scaled by how it has fared on left-out labels.

    Args:
        left_out_variance: For each label, the model's variance about it, without having seen it.
        squared_error: Its squared error then.
        variance: The model's variance at each point of the target.
        weights: How much each of those points counts.
        level: The probability of the interval.

    Returns:
        The estimate, with its interval.
    """
    xp, count = namespace(left_out_variance, squared_error, variance, weights), len(squared_error)
    ratios = squared_error / left_out_variance + 1e-12
    # The constants allow for settings that the left-out labels helped to choose, as measured on the tuning tables.
    value = xp.sqrt(ratios.mean() * (variance @ weights) / weights.sum()) * (1 + 10 / count)
    # Where a few errors or variances dwarf the rest, as with prices, the labels have probably missed larger ones.
    tails = xp.maximum(xp.log((_unevenness(squared_error) / 2 + 1e-9) * (1 + _unevenness(variance))) - 1, 0)
    value = value * xp.exp(0.13 * tails * (120 / (count + 20)) ** 0.5)
    spread = xp.sqrt(_unevenness(ratios) / count / 4 + 0.11**2 + (3.5 + tails**2) / count)
    factor = xp.exp(deviations(level) * spread)
    return Interval(value, value / factor, value * factor)


def _unevenness(values: Float[Any, "values"]) -> Any:
    """The variance over the squared mean. It is 2 for the squares of Gaussian errors."""
    return (values / (values.mean() + 1e-30)).var()


def gain_from(error: ArrayLike, labels: ArrayLike, more: ArrayLike = 50) -> Any:
    """How far the error is likely to fall with `more` labels, if it goes on falling as a power of their number.

    Args:
        error: The error now.
        labels: How many labels there are.
        more: How many would be added.

    Returns:
        The fall, in the error's units.
    """
    return error * (1 - (labels / (labels + more)) ** 0.33)
