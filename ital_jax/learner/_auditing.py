"""An audit of a learner: its predictions are frozen, and rows drawn with known probabilities are set against them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float, PRNGKeyArray

from ital_jax import estimates, likelihoods
from ital_jax._eager import take_rows
from ital_jax.estimates import Interval
from ital_jax.learner._fitting import Fitting
from ital_jax.learner._judging import labels_of
from ital_jax.learner._log import Answer

MOST_DRAWS = 2000
# The share of the draws that ignores the model's doubt. It bounds what the rarely drawn rows can hide.
_UNIFORM_FOR_CLASSES, _UNIFORM_FOR_NUMBERS = 0.7, 0.4


class Draw(NamedTuple):
    """A row of an audit, with what the frozen model said of it. `rate` and `threshold` are `PrioritySample`'s."""

    row: int
    rate: float
    threshold: float
    guess: Hashable
    doubt: float
    relevance: float


class Audit(NamedTuple):
    """All that is fixed when an audit begins. It holds plain values, so that it can be stored.

    Attributes:
        labels: How many labels the frozen model had.
        size: The population: the rows that had no answer then.
        draws: The rows in the order in which to label them.
        classes: The classes that the model knew.
        totals: Over the population, the sums of `_beliefs`.
    """

    labels: int
    size: int
    draws: tuple[Draw, ...]
    classes: tuple
    totals: tuple[tuple[float, ...], ...]

    @classmethod
    def draw(
        cls,
        key: PRNGKeyArray,
        likelihood: likelihoods.Likelihood,
        guesses: Sequence[Hashable],
        doubts: Float[np.ndarray, "rows"],
        relevance: Float[np.ndarray, "rows"] | None = None,
        most: int = MOST_DRAWS,
    ) -> "Audit":
        """An audit of any model's predictions. Its rows are places in `guesses`, and its `labels` is 0.

        Args:
            key: Decides the draw.
            likelihood: What a label is, with all the classes in `guesses`.
            guesses: The prediction for each row of the population.
            doubts: Its chance of being wrong, or for numbers its variance.
            relevance: The chance that the row is relevant. By default, it is 1.
            most: How many rows to draw.
        """
        relevance = np.ones(len(doubts)) if relevance is None else relevance
        # A row is best drawn in proportion to the deviation of its loss. One that is likely to be wrong is never drawn
        # less for that, so that the rarely drawn rows can only hide errors, which the intervals allow for.
        capped = doubts.clip(0, 0.5)
        spread = np.sqrt(relevance) * (np.sqrt(capped * (1 - capped)) if likelihood.codes else doubts) + 1e-30
        uniform = _UNIFORM_FOR_CLASSES if likelihood.codes else _UNIFORM_FOR_NUMBERS
        places, rates, thresholds = estimates.priority_sample(
            key, (1 - uniform) * spread / spread.mean() + uniform, most
        )
        columns = places, rates, thresholds, np.fromiter(guesses, object)[places], doubts[places], relevance[places]
        totals = sum(
            _beliefs(likelihood, guesses[block], doubts[block], relevance[block]).sum(2)
            for block in (slice(start, start + 4096) for start in range(0, len(doubts), 4096))
        )
        draws = tuple(map(Draw, *(column.tolist() for column in columns)))
        return cls(0, len(doubts), draws, likelihood.classes, tuple(map(tuple, np.asarray(totals).tolist())))

    def report(
        self,
        answers: Mapping[int, Hashable],
        likelihood: likelihoods.Likelihood,
        is_label: Callable[[Hashable], bool] = lambda answer: not isinstance(answer, Answer),
    ) -> "AuditReport":
        """The figures from the draws that have been answered, up to the first that has not.

        Args:
            answers: The answers by row.
            likelihood: What a label is, with all the classes in `answers`.
            is_label: Whether a row with this answer counts.

        Raises:
            ValueError: If none of those draws has a label.
        """
        return _report(self, answers, likelihood, is_label)


class AuditReport(NamedTuple):
    """What an audit has found. Each figure has a 95% interval that holds whatever the model believes.

    Attributes:
        audited: How many drawn rows have been answered, counting up to the first that has not.
        labels: How many labels the judged model had. It has seen none of the audited rows.
        accuracy: The share of the relevant rows that it predicts rightly, or None for numbers.
        rmse: For numbers, its root mean squared error.
        classes: Each class's precision, recall and share, with their `_low` and `_high` ends.
    """

    audited: int
    labels: int
    accuracy: Interval | None
    rmse: Interval | None
    classes: pd.DataFrame


def begin(fitting: Fitting, seed: int) -> Audit:
    """Freeze the model's predictions of the rows that have no answer, and draw from those rows."""
    likelihood, labels = fitting.likelihood, labels_of(fitting)
    free = np.delete(np.arange(len(fitting.inputs)), [entry.row for entry in fitting.log])
    if len(set(labels.values())) < 2 or not len(free):
        raise ValueError("an audit needs a model to judge and rows to draw: two different labels, and a row with none")
    state = fitting.fitted()
    posterior, points = fitting.posterior(state), take_rows(state.pool, free)
    forecast = likelihood.forecast(posterior, points)
    guesses, doubts = likelihood.guesses(forecast).tolist(), likelihood.doubts(forecast)
    relevance = np.nan_to_num(np.asarray(posterior.relevance(points), float), nan=1).clip(0.02, 1)
    audit = Audit.draw(jax.random.fold_in(jax.random.key(seed), len(free)), likelihood, guesses, doubts, relevance)
    draws = tuple(draw._replace(row=int(free[draw.row])) for draw in audit.draws)
    return audit._replace(labels=len(labels), draws=draws)


def _beliefs(likelihood: likelihoods.Likelihood, guesses: Any, doubts: np.ndarray, relevance: np.ndarray) -> np.ndarray:
    """`[2, 1 + classes, rows]`: the chance that a row is relevant, and its expected loss; overall, and by its guess."""
    groups = np.vstack([np.ones(len(doubts)), likelihood.members(guesses).T])
    return np.stack([groups * relevance, groups * relevance * doubts])


def _report(
    audit: Audit, answers: Mapping[int, Hashable], likelihood: likelihoods.Likelihood, is_label: Callable[..., bool]
) -> AuditReport:
    count = next((place for place, draw in enumerate(audit.draws) if draw.row not in answers), len(audit.draws))
    if not any(is_label(answers[draw.row]) for draw in audit.draws[:count]):
        raise ValueError("the audit has no label yet; label its rows in the order in which they were drawn")
    rows, rates, thresholds, guesses, doubts, relevance = zip(*audit.draws[:count], strict=True)
    chances = estimates.PrioritySample(*map(np.array, (rows, rates, thresholds))).chances(count)
    late = tuple(name for name in likelihood.classes if name not in audit.classes)
    likelihood = replace(likelihood, classes=(*audit.classes, *late))
    relevant = np.array([is_label(answers[row]) for row in rows])
    truth = [answers[row] if counts else guess for row, guess, counts in zip(rows, guesses, relevant, strict=True)]
    losses = likelihood.losses(guesses, truth) * relevant
    if not likelihood.codes:
        mean = estimates.audited_mean(losses, relevant, chances)
        return AuditReport(count, audit.labels, None, Interval(*map(float, np.sqrt(mean))), pd.DataFrame())
    (there, lost), totals = _beliefs(likelihood, guesses, np.array(doubts), np.array(relevance)), np.array(audit.totals)
    all_there, all_lost = np.pad(totals, ((0, 0), (0, len(late))))

    # Each count is given as its values in the sample, what was believed of them, and the total of those beliefs.
    said, is_class = (likelihood.members(labels).T & relevant for labels in (guesses, truth))
    everything, right = (
        (relevant, there[0], all_there[0]),
        (relevant - losses, (there - lost)[0], (all_there - all_lost)[0]),
    )
    hits = (said & is_class, (there - lost)[1:], (all_there - all_lost)[1:])
    predicted, actual = (said, there[1:], all_there[1:]), (is_class, *hits[1:])

    def share(part: tuple, whole: tuple) -> Interval:
        return estimates.audited_share(part[0], whole[0], (part[1], whole[1]), (part[2], whole[2]), chances)

    table: dict[str, np.ndarray] = {}
    for name, part, whole in (("precision", hits, predicted), ("recall", hits, actual), ("share", actual, everything)):
        value, low, high = share(part, whole)
        known = np.broadcast_to(whole[0].any(-1), value.shape)  # With no such row in the sample, nothing is known.
        table |= {
            name: np.where(known, value, np.nan),
            f"{name}_low": low * known,
            f"{name}_high": np.where(known, high, 1),
        }
    classes = pd.DataFrame(table, pd.Index(likelihood.classes, object, name="class", tupleize_cols=False))
    return AuditReport(count, audit.labels, Interval(*map(float, share(right, everything))), None, classes)
