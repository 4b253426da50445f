"""An audit: rows drawn with known probabilities, and figures from them that hold whatever the model believes.

The draw is priority sampling (Duffield, Lund and Thorup 2007), so a sample can be extended at any time. The model's
beliefs choose the rates, and serve as a control variate, as in prediction-powered inference. Wrong beliefs widen an
interval, and do not bias it.
"""

from typing import Any, NamedTuple

import jax
from jaxtyping import Float, Int, PRNGKeyArray

from ital_jax._eager import namespace
from ital_jax.estimates._intervals import Interval, deviations

Values = Float[Any, "*figures sample"]


class PrioritySample(NamedTuple):
    """Rows in the order in which to label them. The first n are a sample, for any n."""

    rows: Int[Any, "draws"]
    rates: Float[Any, "draws"]
    thresholds: Float[Any, "draws"]

    def chances(self, n: int) -> Float[Any, "n"]:
        """The probability with which each of the first `n` rows is in a sample of `n`."""
        return (self.rates[:n] * self.thresholds[n - 1]).clip(max=1)


def priority_sample(key: PRNGKeyArray, rates: Float[Any, "rows"], most: int) -> PrioritySample:
    """Draw rows in proportion to their rates, in an order of which any first part is a sample.

    Args:
        key: The source of randomness.
        rates: A number above 0 for each row.
        most: The most rows to draw.

    Returns:
        The rows in order, with what gives their chances.
    """
    uniform = jax.random.uniform(key, (len(rates),))
    xp = namespace(uniform, rates)
    rates = xp.asarray(rates)
    times = xp.asarray(uniform) / rates
    order = xp.argsort(times)
    # A sample's threshold is the next row's time. After the last row, it is one that makes every chance 1.
    return PrioritySample(order[:most], rates[order[:most]], xp.append(times[order], 2 / rates.min())[1 : most + 1])


def audited_share(
    part: Values, whole: Values, beliefs: tuple[Values, Values], totals: tuple, chances: Values, level: float = 0.95
) -> Interval:
    """Among the population's rows that are in `whole`, the share that are in `part`: an accuracy, or a recall.

    Args:
        part: 1 or 0 for each row of the sample.
        whole: Likewise. It is 1 wherever `part` is.
        beliefs: What the model expected of `part` and of `whole` at those rows, before their labels.
        totals: The sums of those two expectations over the population.
        chances: The probability with which each row was in the sample.
        level: The probability of the interval.

    Returns:
        The share and its interval, which has no width if every chance is 1.
    """
    xp, odds = namespace(part, whole, beliefs, totals, chances), 1 / chances - 1
    surprises = part - beliefs[0], whole - beliefs[1]
    top, size = (total + (surprise / chances).sum(-1) for total, surprise in zip(totals, surprises, strict=True))
    size = xp.maximum(size, 1e-9)
    share = xp.clip(top / size, 0, 1)

    def slack(tried: Any, side: int) -> Any:
        """How far, in rows, the sample may be from a population whose share is `tried`."""
        tried = tried[..., None]
        # Downwards, any row that the model is sure of may fail. Upwards, a row can gain only what was not expected.
        step = odds if side < 0 else odds * (1 - tried - beliefs[0] + tried * beliefs[1])
        return _reach(side * (surprises[0] - tried * surprises[1]), chances, step.max(-1), level)

    def end(bound: int, side: int) -> Any:
        """As in Fieller's interval, the share at which the slack is used up. The slack is taken to be linear in it."""
        spare = xp.maximum(abs(bound - share) * size - slack(xp.full_like(share, bound), side), 0)
        return bound + (share - bound) * spare / xp.maximum(spare + slack(share, side), 1e-9)

    return Interval(share, end(0, -1), end(1, 1))


def audited_mean(values: Values, whole: Values, chances: Values, level: float = 0.95) -> Interval:
    """The mean of values that are not negative, such as squared errors, over the population's rows in `whole`.

    The upper end allows for missed values a little above the largest seen. No sample can rule out far larger ones.

    Args:
        values: One for each row of the sample, and 0 outside `whole`.
        whole: 1 or 0 for each row of the sample.
        chances: The probability with which each row was in the sample.
        level: The probability of the interval.

    Returns:
        The estimate, with its interval.
    """
    xp = namespace(values, whole, chances)
    size = xp.maximum((whole / chances).sum(-1), 1e-9)
    mean = (values / chances).sum(-1) / size
    unit = xp.where(mean > 0, mean, 1)[..., None]
    surprises = (values - mean[..., None] * whole) / unit
    step = 1.5 * (values / unit).max(-1) * (1 / chances - 1).max(-1)
    down = deviations(level) * xp.sqrt(((1 - chances) * (surprises / chances) ** 2).sum(-1))
    return Interval(mean, mean * xp.exp(-down / size), mean * xp.exp(_reach(surprises, chances, step, level) / size))


def _reach(surprises: Values, chances: Values, step: Any, level: float) -> Any:
    """How far the population's sum of the surprises may lie above its estimate, the sum of `surprises / chances`.

    It is the Gaussian limit with Hall's (1983) term for skewness. A sample may by luck hold no surprise among the rows
    that are rarely drawn, so half of one is added, of the weighted size `step`. For a uniform sample of rare errors,
    this is close to the mid-P limit of a Poisson count.
    """
    xp, z, weighted = namespace(surprises, chances, step), deviations(level), surprises / chances
    squares = (1 - chances) * weighted * weighted
    variance = squares.sum(-1) + step**2 / 2
    skew = (((1 - chances) * weighted * squares).sum(-1) + step**3 / 2) / xp.maximum(variance, 1e-18)
    # Where a few large surprises lean the other way, the half that is added is of their size.
    return xp.maximum(z * xp.sqrt(variance + xp.minimum(skew, 0) ** 2 / 2) + (2 * z**2 + 1) / 6 * skew, 0)
