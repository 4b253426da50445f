"""What the page shows of the model: its guesses, and how good it is. All of this runs in the worker's thread."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ital_jax import files, models
from ital_jax._eager import take_rows
from ital_jax.learner import Learner, label_to_json
from ital_jax.page._answers import Json

_RANKED = 50  # classes whose chances go to the page
_BLOCK = 64  # Rows are guessed in multiples of this, so that one shape is compiled.
_LEADING = 6  # columns


def guesses(learner: Learner, rows: list[int]) -> dict[int, Json]:
    """Each row's guess, a phrase on how sure it is, and the likeliest classes with their chances."""
    if not rows or not _has_model(learner):
        return {}
    posterior, likelihood = learner.posterior, learner.likelihood
    # The pool is encoded already, whereas a copy of some rows would be embedded again.
    points = take_rows(posterior.encode(learner.pool), np.resize(rows, -(-len(rows) // _BLOCK) * _BLOCK))  # type: ignore[misc]
    forecast = likelihood.forecast(replace(posterior, encode=None), points)[: len(rows)]
    found = {}
    for row, outputs, label, doubt in zip(
        rows, forecast, likelihood.guesses(forecast).tolist(), likelihood.doubts(forecast).tolist(), strict=True
    ):
        if learner.regression:
            label, sure, chances = float(f"{label:.5g}"), f"± {likelihood.show_error(math.sqrt(doubt))}", []
        else:
            sure, likeliest = f"{min(1 - doubt, 0.99):.0%}", np.argsort(-outputs[: len(likelihood.classes)])[:_RANKED]
            chances = [[files.label_text(likelihood.classes[c]), float(np.exp(outputs[c]))] for c in likeliest]
        if np.isfinite(doubt):
            found[row] = {"label": label_to_json(label), "sure": sure, "chances": chances}
    return found


def figures(learner: Learner, recall: float) -> Json:
    """The estimate or the search, the audit, the agreement, and the columns that matter."""
    agreement = learner.agreement()
    weights = learner.column_weights() if _has_model(learner) else {}
    return {
        **({"estimate": _estimate(learner)} if learner.find is None else {"search": _search(learner, recall)}),
        "audit": _audit(learner),
        "agreement": agreement and {**agreement._asdict(), "disputed": len(agreement.disputed)},
        "leading": [name for name, weight in weights.items() if weight > 1.25 / len(weights)][:_LEADING],
    }


def _has_model(learner: Learner) -> bool:
    differ = len({entry.label for entry in learner.log}) > 1
    return differ and learner.has_labels and not isinstance(learner.posterior.model, models.Certain)


def _estimate(learner: Learner) -> Json:
    estimate, show = learner.estimate(), learner.likelihood.show_error
    if not all(map(math.isfinite, estimate[:4])):
        return {"name": learner.likelihood.error_name, "advice": estimate.caveat}
    # An error rate's gain must be under a point even if the truth is at the top of the interval.
    most_gain = 0.03 if learner.regression else 0.01 / max(estimate.high, 1e-9)
    is_small = estimate.gain <= most_gain * estimate.error and not estimate.caveat
    outlook = f"The next 50 labels are likely to bring it to {show(estimate.error - estimate.gain)}."
    return {
        "name": learner.likelihood.error_name,
        "point": [len(learner.answers), estimate.error, estimate.low, estimate.high],
        "value": show(estimate.error),
        "interval": f"{show(estimate.low)} to {show(estimate.high)}",
        "advice": f"{outlook} " + ("That is little, so this is a good time to stop." if is_small else estimate.caveat),
    }


def _search(learner: Learner, recall: float) -> Json:
    search = learner.search(recall)
    found = np.cumsum([0, *(label == learner.find for label in learner.answers.values())])
    places = np.unique(np.linspace(0, len(found) - 1, 200).astype(int))
    return {
        "found": search.found,
        "curve": np.stack([places, found[places]], 1).tolist(),
        "advice": search.advice,
    }


def _audit(learner: Learner) -> Json | None:
    if learner.audit_plan is None:
        return None
    try:
        report = learner.audit()
    except ValueError:  # No drawn row has a label yet.
        return {"labels": learner.audit_plan.labels, "audited": 0, "classes": []}

    def shares(row: Any, name: str) -> list[str]:
        value = "unknown" if math.isnan(row[name]) else f"{row[name]:.0%}"
        return [value, f"{100 * row[name + '_low']:.0f}–{100 * row[name + '_high']:.0f}"]

    show, figure = learner.likelihood.show_error, report.accuracy or report.rmse
    assert figure is not None
    return {
        "labels": report.labels,
        "audited": report.audited,
        "name": "accuracy" if report.accuracy else "RMSE",
        "value": show(figure.value),
        "interval": f"{show(figure.low)} to {show(figure.high)}",
        "classes": [
            [files.label_text(label), *(shares(row, name) for name in ("precision", "recall", "share"))]
            for label, row in report.classes.iterrows()
        ],
    }
