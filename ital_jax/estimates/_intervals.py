"""A figure with its interval."""

from statistics import NormalDist
from typing import Any, NamedTuple

from ital_jax._eager import namespace


class Interval(NamedTuple):
    """An estimate, and the ends of an interval for it."""

    value: Any
    low: Any
    high: Any


def deviations(level: float) -> float:
    """The half-width of a Gaussian's central interval of this probability, in standard deviations."""
    return NormalDist().inv_cdf((1 + level) / 2)


def wilson(share: Any, count: Any, level: float = 0.95) -> Interval:
    """Wilson's interval for a share that was seen in `count` uniform draws.

    Args:
        share: The share that was seen.
        count: How many draws there were.
        level: The probability of the interval.

    Returns:
        The share, with its interval.

    Examples:
        >>> [round(float(end), 3) for end in wilson(0.9, 100)]
        [0.9, 0.826, 0.945]
    """
    xp, pull = namespace(share, count), deviations(level) ** 2 / count
    centre, half = share + pull / 2, xp.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return Interval(share, (centre - half) / (1 + pull), (centre + half) / (1 + pull))
