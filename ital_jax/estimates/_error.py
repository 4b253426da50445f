"""A model's error on the target, from its own doubt there and from how its doubt has fared on left-out labels.

Picked labels lie where the model doubts, so their plain error rate says little. What they do show is how often the model
is wrong at each level of doubt, and that curve is carried over to the target.
"""

from typing import Any

import numpy as np
from jaxtyping import ArrayLike, Bool, Float

from ital_jax._eager import namespace
from ital_jax.estimates._intervals import Interval, deviations

# The prior over the curve: its shift and its log slope in the log-odds, and the share of errors that no doubt foretells.
_SHIFTS, _SLOPES, _BLIND = (
    part.reshape(-1, 1) for part in np.meshgrid(np.linspace(-2, 2, 9), np.linspace(-2, 2, 7), np.linspace(-2, 2, 5))
)
TUNED = dict(shift=0.4, slope=0.25, lean=-0.1, blind=0.5, slack=0.1, early=1.5, bias=0.0)


def error_rate(
    left_out_doubt: Float[ArrayLike, "labels"],
    wrong: Bool[ArrayLike, "labels"],
    doubt: Float[ArrayLike, "points"],
    weights: Float[ArrayLike, "points"],
    level: float = 0.9,
) -> Interval:
    """The share of the target that is predicted wrongly.

    Args:
        left_out_doubt: For each label, the model's own chance of being wrong about it, without having seen it.
        wrong: Whether it was wrong.
        doubt: The model's chance of being wrong at each point of the target.
        weights: How much each of those points counts.
        level: The probability of the interval.
    """
    xp, count, t = namespace(left_out_doubt, wrong, doubt, weights), len(wrong), TUNED

    def curves(doubt: Any) -> Any:
        log_odds = _logit(xp.clip(doubt, 1e-4, 1 - 1e-4))
        chance = 1 / (1 + xp.exp(-t["shift"] * _SHIFTS - np.exp(t["lean"] + t["slope"] * _SLOPES) * log_odds))
        blind = t["blind"] / (count + 10) * np.exp(_BLIND)
        return xp.clip(blind + (1 - blind) * chance, 1e-6, 1 - 1e-6)

    chances = curves(left_out_doubt)
    fit = xp.log(xp.where(wrong, chances, 1 - chances)).sum(1) - (_SHIFTS**2 + _SLOPES**2 + _BLIND**2)[:, 0] / 2
    posterior = xp.exp(fit - fit.max())
    posterior = posterior / posterior.sum()
    errors = _logit(curves(doubt) @ weights / weights.sum())
    centre = posterior @ errors + t["bias"]
    # The last terms are for what the curve cannot know: that the kernel saw the left-out labels, and that the target
    # is a sample.
    sampling = weights @ weights / weights.sum() ** 2 * xp.var(doubt) / (_sigmoid(centre) * _sigmoid(-centre)) ** 2
    variance = posterior @ (errors - posterior @ errors) ** 2 + t["slack"] ** 2 + t["early"] ** 2 / count + sampling
    half = deviations(level) * xp.sqrt(variance)
    return Interval(_sigmoid(centre), _sigmoid(centre - half), _sigmoid(centre + half))


def root_mean_square(
    left_out_variance: Float[ArrayLike, "labels"],
    squared_error: Float[ArrayLike, "labels"],
    variance: Float[ArrayLike, "points"],
    weights: Float[ArrayLike, "points"],
    level: float = 0.9,
) -> Interval:
    """The RMSE on the target: the model's own variance there, scaled by how it has fared on left-out labels.

    The arguments are those of `error_rate`, with variances for doubts and squared errors for `wrong`.
    """
    xp, count = namespace(left_out_variance, squared_error, variance, weights), len(squared_error)
    ratios = squared_error / left_out_variance + 1e-12
    value = xp.sqrt(ratios.mean() * (variance @ weights) / weights.sum()) * (1 + TUNED.get("rb", 4) / count)
    spread = xp.sqrt(
        ratios.var() / ratios.mean() ** 2 / count / 4 + TUNED.get("rs", 0.07) ** 2 + TUNED.get("re", 1) ** 2 / count
    )
    factor = xp.exp(deviations(level) * spread)
    return Interval(value, value / factor, value * factor)


def gain_from(error: ArrayLike, labels: ArrayLike, more: ArrayLike = 50) -> Any:
    """How far the error is likely to fall with `more` labels, if it goes on falling as a power of their number."""
    return error * (1 - (labels / (labels + more)) ** TUNED.get("power", 0.3))


def _logit(p: Any) -> Any:
    return namespace(p).log(p / (1 - p))


def _sigmoid(z: Any) -> Any:
    return 1 / (1 + namespace(z).exp(-z))
