"""How good a learner is, and which of its labels look wrong. Both rest on predictions of labels that were left out."""

from collections import Counter
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ital_jax import estimates
from ital_jax._eager import count_rows, take_rows
from ital_jax.learner._fitting import Fitting
from ital_jax.learner._log import SKIP, Agreement, Entry, agreement, consensus

_FEWEST = 10  # labels for an estimate
_FOLDS = 5
_SAMPLE = 2048  # points of the target, and rows of the pool, at which the model's doubt is read


class Estimate(NamedTuple):
    """How well the target is predicted.

    Attributes:
        error: The share that is predicted wrongly; for numbers, the RMSE. It is NaN if the labels support no figure.
        low: The lower end of its 90% interval.
        high: The upper end.
        gain: How far the next 50 labels are likely to lower the error.
        caveat: What the figure cannot tell, or why there is none and what would give one. It may be empty.
    """

    error: float
    low: float
    high: float
    gain: float
    caveat: str = ""


class Evidence(NamedTuple):
    """What an estimate is computed from: the arguments of `estimates.error_rate` or `estimates.root_mean_square`."""

    left_out_doubts: Float[np.ndarray, "labels"]
    losses: Float[np.ndarray, "labels"]
    doubts: Float[np.ndarray, "points"]
    weights: Float[np.ndarray, "points"]


class Suspect(NamedTuple):
    """A label that the others contradict: its row, what they suggest instead, and how strongly, from 0 to 1."""

    row: int
    label: Hashable
    instead: Hashable
    surprise: float


def labels_of(fitting: Fitting) -> dict[int, Hashable]:
    """Each labelled row's label. Of several people's, it is the commonest."""
    return {row: label for row, label in consensus(fitting.log).items() if fitting.is_label(label)}


def left_out(fitting: Fitting) -> tuple[Int[np.ndarray, "labels"], Float[np.ndarray, "labels outputs"]]:
    """Labelled rows, and the forecast of each by a model fitted without it. Of very many, they are a sample."""
    state, labels = fitting.fitted(), labels_of(fitting)
    entries = [Entry(row, label) for row, label in consensus(fitting.log).items() if label is not SKIP]
    if state.fitted is not None and state.model.left_out(state.fitted) is not None:
        # Another person's answer for the same row would give the label away.
        state = state if state.count == len(entries) else fitting.fitted_to(entries)
        places, outputs = state.model.left_out(state.fitted)  # type: ignore[misc]
        real = state.answers.padded(np.max(places) + 1).labelled[places]
        return state.rows[places[real]], np.asarray(fitting.posterior(state).by_class(np.asarray(outputs)[real]), float)
    rows = np.random.default_rng(0).permutation(sorted(labels))
    folds, forecasts = np.array_split(rows, min(_FOLDS, len(rows))), []
    for fold in folds:
        hidden = set(fold.tolist())
        posterior = fitting.posterior(fitting.fitted_to([entry for entry in entries if entry.row not in hidden]))
        forecasts.append(
            fitting.likelihood.forecast(posterior, take_rows(state.pool, np.resize(fold, len(folds[0]))))[: len(fold)]
        )
    return rows, np.concatenate(forecasts)


def evidence(fitting: Fitting) -> Evidence:
    """How the model's doubt has fared on left-out labels, and its doubt where it matters."""
    likelihood, labels, state = fitting.likelihood, labels_of(fitting), fitting.fitted()
    posterior, (rows, forecasts) = fitting.posterior(state), left_out(fitting)
    losses = likelihood.losses(likelihood.guesses(forecasts).tolist(), [labels[row] for row in rows.tolist()])
    if fitting.inputs.target is None:  # Then the rows that matter are the relevant ones that have no answer yet.
        free = np.delete(np.arange(len(fitting.inputs)), [entry.row for entry in fitting.log])
        if len(free) < 30:  # Too few are left to stand for new rows, but the labelled ones are now all of the pool.
            return Evidence(likelihood.doubts(forecasts), losses, likelihood.doubts(forecasts), np.ones(len(rows)))
        points = take_rows(
            state.pool, np.resize(np.random.default_rng(0).permutation(free), min(_SAMPLE, len(state.free)))
        )
        weights = np.nan_to_num(np.asarray(posterior.relevance(points), float), nan=1)
    else:
        points = take_rows(state.target, np.random.default_rng(0).permutation(fitting.inputs.target.shape[0])[:_SAMPLE])
        weights = np.ones(count_rows(points))
    return Evidence(
        likelihood.doubts(forecasts), losses, likelihood.doubts(likelihood.forecast(posterior, points)), weights
    )


def estimate(fitting: Fitting) -> Estimate:
    """See `Learner.estimate`."""
    likelihood, labels = fitting.likelihood, list(labels_of(fitting).values())
    if len(labels) < _FEWEST or len(set(labels)) < 2:
        needed = f"at least {_FEWEST} labels, and there are {len(labels)}"
        needed = needed if len(labels) < _FEWEST else "labels that differ, and all so far are the same"
        return Estimate(
            np.nan, 0.0, 1.0 if likelihood.codes or not labels else np.inf, np.nan, f"An estimate needs {needed}."
        )
    error, low, high = map(float, likelihood.error(*evidence(fitting)))
    counts: Counter[Any] = Counter(labels) if likelihood.exclusive else Counter()
    scarce = [f"{label!r}" for label, count in counts.items() if count < 5]
    caveat = ""
    if scarce:
        names = ", ".join(scarce[:3]) + (f" and {len(scarce) - 3} more" if len(scarce) > 3 else "")
        caveat = f"With under 5 labels of {names}, this says nothing of how many such rows are missed."
    return Estimate(error, low, high, float(estimates.gain_from(error, len(labels))), caveat)


def suspects(fitting: Fitting) -> list[Suspect]:
    """Every labelled row, the most strongly contradicted first."""
    likelihood, labels = fitting.likelihood, labels_of(fitting)
    disputed = dict.fromkeys((agreement(fitting.log) or Agreement(0, 0, [])).disputed)
    answers = consensus(fitting.log)
    dissent = {e.row: e.label for e in fitting.log if e.row in disputed and e.label not in (SKIP, answers[e.row])}
    first = [Suspect(row, answers[row], dissent[row], 1.0) for row in disputed]
    if len(labels) < _FEWEST or len(set(labels.values())) < 2:
        return first
    rows, forecasts = left_out(fitting)
    if len(rest := np.setdiff1d(list(labels), rows)):  # Among so many labels, one hardly moves its own prediction.
        state = fitting.fitted()
        in_sample = likelihood.forecast(fitting.posterior(state), take_rows(state.pool, rest))
        rows, forecasts = np.concatenate([rows, rest]), np.concatenate([forecasts, in_sample])
    given = [labels[row] for row in rows.tolist()]
    counts, surprises = Counter(given), likelihood.surprises(forecasts, given)
    found = map(Suspect, rows.tolist(), given, likelihood.guesses(forecasts).tolist(), surprises.tolist())
    # Nothing can be said against the only example of a class.
    others = (s for s in found if s.row not in disputed and (counts[s.label] > 1 or not likelihood.exclusive))
    return first + sorted(others, key=lambda suspect: -suspect.surprise)


def novelty(fitting: Fitting, x: Any) -> Float[np.ndarray, "points"]:
    """See `Learner.novelty`."""
    state, rows = fitting.fitted(), np.unique([entry.row for entry in fitting.log if entry.label is not SKIP])
    if len(rows) < 2:
        raise ValueError("novelty needs two rows with an answer")
    rows = np.random.default_rng(0).permutation(rows)[: 2 * _SAMPLE]
    known, points = (
        np.asarray(state.model.coordinates(p)) for p in (take_rows(state.pool, rows), fitting.encoder(state)(x))
    )
    known, points = (part.astype(np.float32) - known.mean(0) for part in (known, points))

    def distances(block: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum((block**2).sum(1)[:, None] + (known**2).sum(1) - 2 * block @ known.T, 0))

    unit = np.quantile((distances(known) + np.diag(np.full(len(known), np.inf))).min(1), 0.9)
    nearest = [distances(points[start : start + _SAMPLE]).min(1) for start in range(0, len(points), _SAMPLE)]
    return np.concatenate(nearest) / max(unit, 1e-3)
