"""Each kind of column as features. Every column varies about as much as any other, however many features it has."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from ital_jax import features
from ital_jax.tables._cells import MISSING, as_text, folded, tidy
from ital_jax.tables._dates import read_dates
from ital_jax.tables._kinds import Column
from ital_jax.tables._numbers import read_numbers
from ital_jax.tables._vectors import read_vectors

Features = Float[np.ndarray, "rows features"]

MOST_LEVELS = 64
_GAP = 2.0  # A missing number is as far from the median as the ends of the usual range are.


class Encoder(NamedTuple):
    """A function from a column's values to `width` features.

    Attributes:
        parts: The kind and the width of each block of the features, if they are not one block of the column's kind.
        model: The name of the pretrained model that it uses.
        notes: What a user should know about it.
    """

    width: int
    encode: Callable[[np.ndarray], Features]
    parts: tuple[tuple[str, int], ...] = ()
    model: str = ""
    notes: tuple[str, ...] = ()


def read_values(column: Column, cells: pd.Series) -> np.ndarray:
    """Floats with NaN where there is no value, or for categories and text, strings with "" there."""
    if column.kind == "number":
        return read_numbers(cells, column.numbers)
    if column.kind == "date":
        return read_dates(cells, column.date_order)
    if column.kind == "vector":
        return read_vectors(cells, column.length)
    codes, distinct = pd.factorize(as_text(cells))
    spell = tidy if column.kind == "text" else lambda cell: folded(cell).removesuffix(".")
    return np.array(["" if folded(cell) in MISSING else spell(cell) for cell in distinct], object)[codes]


def has_value(values: np.ndarray) -> np.ndarray:
    return values != "" if values.dtype == object else np.isfinite(values).reshape(len(values), -1).all(1)


def fit_encoder(column: Column, values: np.ndarray, most_width: int, text_model: str | None) -> Encoder:
    """The encoder for a column with these values in the pool. A category gets at most `most_width` features."""
    if column.kind == "category":
        return _category_encoder(values, most_width)
    if column.kind == "text":
        return _text_encoder(column, values, text_model)
    return _number_encoder(values.reshape(len(values), -1))


def _number_encoder(pool: Features) -> Encoder:
    """A missing value is taken for the median, and one more feature says where it was."""
    known = has_value(pool)
    some = pool[np.flatnonzero(known)[:: -(-known.sum() // 4096)]]
    centre, length = np.median(some, 0), pool.shape[1]
    unit = features.column_units(some)[0] if length == 1 else np.sqrt(some.var(0).sum()) or 1
    width = length + (not known.all())

    def encode(values: np.ndarray) -> Features:
        known = has_value(values)[:, None]
        scaled = np.where(known, (values.reshape(len(values), -1) - centre) / unit, 0).clip(-1e30, 1e30)
        return np.hstack([scaled, _GAP * ~known])[:, :width]

    return Encoder(width, encode)


def _category_encoder(pool: np.ndarray, most_width: int) -> Encoder:
    """Missing is a level of its own. A rare or new category is none of the levels."""
    counts = pd.Series(pool, dtype=object).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    levels = counts.index[:MOST_LEVELS].sort_values()
    codes = np.eye(len(levels) + 1, len(levels), dtype=np.float32)
    if len(levels) > most_width:  # Random directions keep the levels about equally far apart.
        directions = np.random.default_rng(0).normal(size=(len(levels), most_width))
        codes = codes @ (directions / np.linalg.norm(directions, axis=1, keepdims=True)).astype(np.float32)
    return Encoder(codes.shape[1], lambda values: codes[levels.get_indexer(values)])


def _text_encoder(column: Column, pool: np.ndarray, text_model: str | None) -> Encoder:
    """The embedding, and then the words. If no model was named and the default is out of reach, the words alone."""
    words, model = features.WordFeatures(pool), None
    notes: tuple[str, ...] = ()
    try:
        name = text_model or features.choose_text_model(pool.tolist())
        model = None if name == "none" else features.text_model(name)
    except features.DownloadError as error:
        if text_model:
            raise
        notes = (f"The text in {column.name} is read by its words alone: {error}.",)
    views = {"text": (model.width, lambda texts: features.sentence_features(texts, model))} if model else {}
    views["words"] = words.width, words

    def encode(texts: np.ndarray) -> Features:
        codes, distinct = pd.factorize(texts)
        return (np.hstack([view(distinct.tolist()) for _, view in views.values()]) / len(views) ** 0.5)[codes]

    parts = tuple((kind, width) for kind, (width, _) in views.items())
    return Encoder(sum(width for _, width in parts), encode, parts, model.name if model else "", notes)
