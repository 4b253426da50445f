"""Results as tables: the predictions, and the user's own sheet with its labels filled in."""

from typing import Any

import numpy as np
import pandas as pd

from ital_jax.files._data import Data
from ital_jax.files._labels import label_text
from ital_jax.learner import IRRELEVANT, SKIP, Learner
from ital_jax.tables import folded

_SHOWN = 8  # columns by which a person recognises a row


def rows_table(data: Data, rows: Any, **results: Any) -> pd.DataFrame:
    """These rows with their numbers, their lines, the `results`, and a few of their own cells."""
    used = {column.name for column in data.schema.used} if data.schema else set()
    cells = data.cells.iloc[rows][[*data.ids, *(name for name in data.cells if name in used)][:_SHOWN]]
    return _beside({"row": rows, **_lines(cells), **results}, cells)


def predictions_table(learner: Learner, data: Data, is_pool: bool) -> pd.DataFrame:
    """Each row's prediction, with its line and its IDs."""
    results = {"row": range(len(data.cells)), **_predictions(learner, data, is_pool), **_lines(data.cells)}
    return _beside(results, data.cells[data.ids[:_SHOWN]])


def finished_sheet(learner: Learner, data: Data, label: str, is_pool: bool) -> pd.DataFrame:
    """The user's own columns, with every label filled in. The column `source` says which were given."""
    results: dict[str, Any] = (
        _predictions(learner, data, is_pool) if learner.has_labels else {"prediction": [None] * len(data.cells)}
    )
    labels, source = np.array(results.pop("prediction"), object), np.full(len(data.cells), "predicted", object)
    if "relevant" in results and learner.find is None:
        labels[results["relevant"] < 0.5] = IRRELEVANT.value
    for row, answer in learner.answers.items() if is_pool else ():
        if answer is not SKIP:
            labels[row], source[row] = label_text(answer), "given"
    results = {name: pd.Series(values).where(source != "given") for name, values in results.items()}
    ours = {"source": pd.Series(source).mask(pd.isna(labels)), **results}
    cells = data.cells.reset_index(drop=True) if len(data.cells.columns) else pd.DataFrame({"row": range(len(labels))})
    # Another table's own labels, if it has any, stay as they are.
    own = next((name for name in cells if folded(name) == folded(label)), None)
    cells = cells.assign(
        **{label if own is None else own if is_pool else "prediction": pd.Series(labels).infer_objects()}
    )
    table = _beside(ours, cells)
    return table[[*table.columns[len(ours) :], *ours]]


def _predictions(learner: Learner, data: Data, is_pool: bool) -> dict[str, Any]:
    x, likelihood = learner.pool if is_pool else data.points, learner.likelihood
    forecast = likelihood.forecast(learner.posterior, x)
    results: dict[str, Any] = {"prediction": [label_text(guess) for guess in likelihood.guesses(forecast).tolist()]}
    if likelihood.codes:
        results["confidence"] = (1 - likelihood.doubts(forecast)).round(4)
    else:
        ends = learner.posterior.interval(x)
        numbers = {"prediction": results["prediction"], "low": ends[0], "high": ends[1]}
        results = {name: [float(f"{value:.7g}") for value in values] for name, values in numbers.items()}
    results["relevant"] = learner.relevance(x).round(4)
    if learner.find in learner.classes:
        results["chance"] = np.exp(forecast[:, learner.classes.index(learner.find)]).round(4)
    if sum(answer is not SKIP for answer in learner.answers.values()) > 1:
        results["unfamiliar"] = np.where(learner.novelty(x) > 1, "yes", "no")
    return results


def _lines(cells: pd.DataFrame) -> dict[str, Any]:
    return {"line": cells.index} if cells.index.name == "line" else {}


def _beside(results: dict[str, Any], cells: pd.DataFrame) -> pd.DataFrame:
    """Our columns, then the user's. One of theirs that has the name of one of ours is marked."""
    theirs = cells.rename(columns=lambda name: f"{name} (file)" if name.casefold() in results else name)
    return pd.concat([pd.DataFrame(results), theirs.reset_index(drop=True)], axis=1)
