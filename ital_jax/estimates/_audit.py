"""An audit: rows drawn with known probabilities, and figures from them that hold whatever the model believes.

The draw is priority sampling (Duffield, Lund and Thorup 2007), so a sample can be extended at any time. The model's
beliefs choose the rates, and serve as a control variate, as in prediction-powered inference. Wrong beliefs widen an
interval, and do not bias it.
"""

from typing import Any, NamedTuple

import jax
from jaxtyping import ArrayLike, Float, Int, PRNGKeyArray

from ital_jax._eager import namespace
from ital_jax.estimates._intervals import Interval, deviations, wilson

Values = Float[Any, "*figures sample"]


class PrioritySample(NamedTuple):
    """Rows in the order in which to label them. The first n are a sample, for any n."""

    rows: Int[Any, "draws"]
    rates: Float[Any, "draws"]
    thresholds: Float[Any, "draws"]

    def chances(self, n: int) -> Float[Any, "n"]:
        """The probability with which each of the first `n` rows is in a sample of `n`."""
        return (self.rates[:n] * self.thresholds[n - 1]).clip(max=1)


def priority_sample(key: PRNGKeyArray, rates: Float[ArrayLike, "rows"], most: int) -> PrioritySample:
    """Up to `most` rows, each drawn in proportion to its rate, which must be above 0."""
    uniform = jax.random.uniform(key, (len(rates),))
    xp = namespace(uniform, rates)
    times = xp.asarray(uniform) / rates
    order = xp.argsort(times)
    return PrioritySample(order[:most], rates[order[:most]], xp.append(times[order], 1 / rates.min())[1 : most + 1])


def _ratio(part: Values, whole: Values, beliefs: tuple[Values, Values], totals: tuple, chances: Any) -> tuple[Any, ...]:
    """The ratio of two totals over the population, its variance, and the estimate of the second total."""
    xp = namespace(part, whole, chances)
    surprises = part - beliefs[0], whole - beliefs[1]
    top, bottom = (total + (surprise / chances).sum(-1) for total, surprise in zip(totals, surprises, strict=True))
    bottom = xp.maximum(bottom, 1e-9)
    ratio = top / bottom
    residuals = surprises[0] - ratio[..., None] * surprises[1]
    return ratio, ((1 - chances) * (residuals / chances) ** 2).sum(-1) / bottom**2, bottom


def audited_share(
    part: Values, whole: Values, beliefs: tuple[Values, Values], totals: tuple, chances: Any, level: float = 0.95
) -> Interval:
    """Among the population's rows that are in `whole`, the share that are in `part`: an accuracy, or a recall.

    Args:
        part: 1 or 0 for each row of the sample.
        whole: Likewise. It is 1 wherever `part` is.
        beliefs: What the model expected of `part` and of `whole` at those rows, before their labels.
        totals: The sums of those two expectations over the population.
        chances: The probability with which each row was in the sample.
        level: The probability of the interval.
    """
    xp = namespace(part, whole, chances)
    share, variance, size = _ratio(part, whole, beliefs, totals, chances)
    share = xp.clip(share, 0, 1)
    # The sample may by luck hold none of the errors among the rows that are rarely drawn. So each end allows for
    # half of a surprise on such a row, as Fay and Feuer's interval does for weighted counts.
    weights = (1 - chances) / chances
    heavy = (weights**3).sum() / xp.maximum((weights**2).sum(), 1e-12) / size
    ends = []
    for side, distance in ((1, 1 - share), (0, share)):
        moved = xp.clip(xp.where(side, share - heavy * share / 2, share + heavy * (1 - share) / 2), 1e-9, 1 - 1e-9)
        count = moved * (1 - moved) / xp.maximum(variance + (heavy * (1 - distance)) ** 2 / 2, 1e-18)
        ends.append(wilson((share + moved) / 2, xp.maximum(count, 1e-6), level)[2 - side])
    return Interval(share, xp.minimum(ends[0], share), xp.maximum(ends[1], share))


def audited_mean(
    values: Values, whole: Values, beliefs: tuple[Values, Values], totals: tuple, chances: Any, level: float = 0.95
) -> Interval:
    """The mean of positive values, such as squared errors, over the rows in `whole`. See `audited_share`."""
    xp, mean, variance = namespace(values, chances), *_ratio(values, whole, beliefs, totals, chances)[:2]
    mean = xp.maximum(mean, (values / chances).sum(-1) / xp.maximum((whole / chances).sum(-1), 1e-9) / 2) + 1e-30
    # Squared errors have a long tail that a sample usually misses, so the upper end is twice as far on a log scale.
    half = deviations(level) * xp.sqrt(variance / mean**2 + 0.5 / xp.maximum(whole.sum(-1), 1) * (1 - chances.mean()))
    return Interval(mean, mean * xp.exp(-half), mean * xp.exp(1.5 * half))
