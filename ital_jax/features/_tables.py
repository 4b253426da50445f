"""A table's columns as numbers. What each column is, is decided once, from the pool."""

import re
import unicodedata
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from ital_jax.features._text import sentence_features

Encoder = Callable[[pd.Series], Float[np.ndarray, "rows features"]]

_MOST_LEVELS = 64
_ID_NAME = re.compile(r"(.*[\W_])?(id|uuid|guid)|id[\W_].*|index|idx|row|key|unnamed: \d+|file ?_?(name)?|#|", re.I)


def tidy(value: Any) -> str:
    """A cell or a name as text, without stray spaces, and with 1.0 as 1."""
    text = "" if pd.isna(value) else " ".join(str(value).split())
    return re.sub(r"^([+-]?\d+)[.,]0{1,2}$", r"\1", text)


def key(value: Any) -> str:
    """What two spellings of one name or category share."""
    return unicodedata.normalize("NFKC", tidy(value)).casefold()


def by_key(frame: pd.DataFrame, what: str) -> dict[str, pd.Series]:
    columns: dict[str, pd.Series] = {}
    for name, column in frame.items():
        if columns.setdefault(key(name), column) is not column:
            raise ValueError(f"{what} has two columns named {tidy(name)!r}")
    return columns


def _keys(column: pd.Series) -> pd.Series:
    codes, values = pd.factorize(column)
    return pd.Series(np.array([*map(key, values), ""], object)[codes])


def _is_sentences(column: pd.Series) -> bool:
    values = pd.Series(column.dropna().head(2000).unique()).map(tidy)
    return values.str.count(" ").mean() >= 2 and len(values) > min(_MOST_LEVELS, column.count() / 2)


def is_named_id(name: Any) -> bool:
    return bool(_ID_NAME.fullmatch(key(name)) or re.search("[a-z]I[dD]$", tidy(name)))


def is_id(column: pd.Series) -> bool:
    """Whether a column names its rows: by its header, by counting up, or as short text that is nearly all distinct."""
    present = column.dropna()
    if is_named_id(column.name) and present.nunique() > min(_MOST_LEVELS, len(present) / 2):
        return True
    if pd.api.types.is_numeric_dtype(column):
        return len(present) > 5 and bool((present.astype(float).diff().iloc[1:] == 1).all())
    return column.dtype.kind != "M" and present.nunique() > max(0.9 * len(present), 5) and not _is_sentences(column)


def _numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "M":
        column = (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := np.flatnonzero(~np.isfinite(values) & column.notna().to_numpy())).size:
        raise ValueError(
            f"row {bad[0]} has {column.iloc[bad[0]]!s} in column {column.name!r}, which needs finite numbers"
        )
    return values


def _encode_numbers(centre: float, column: pd.Series) -> np.ndarray:
    """A missing value is taken for the median."""
    return np.nan_to_num(_numbers(column) - centre)[:, None]


def _encode_categories(levels: list[str], column: pd.Series) -> np.ndarray:
    """A missing, rare or new category is none of the levels."""
    return pd.Index(levels).get_indexer(_keys(column))[:, None] == np.arange(len(levels))


def _encoder(column: pd.Series) -> Encoder | None:
    if not column.count():
        return None
    if column.dtype.kind == "M" or (pd.api.types.is_numeric_dtype(column) and not is_named_id(column.name)):
        return partial(_encode_numbers, np.nanmedian(_numbers(column)))
    if _is_sentences(column):
        return lambda column: sentence_features(column.map(tidy).tolist())
    counts = _keys(column).value_counts().drop("", errors="ignore")
    return partial(_encode_categories, sorted(counts.index[:_MOST_LEVELS]))


def table_encoder(pool: pd.DataFrame) -> Callable[[str, Any], Float[np.ndarray, "rows features"]]:
    """A function `(what, table) -> features` for tables with the pool's columns, in any order. IDs are left out."""
    columns = {name: column.infer_objects() for name, column in sorted(by_key(pool, "the pool").items())}
    kept = {name: column for name, column in columns.items() if not is_id(column)}
    kept = kept or {
        name: column for name, column in columns.items() if column.dtype.kind in "iuf" and not is_named_id(name)
    }
    encoders = {name: encoder for name, column in kept.items() if (encoder := _encoder(column))}
    if not encoders:
        raise ValueError("the pool has no feature: each of its columns is empty or an ID")

    def encode(what: str, table: Any) -> np.ndarray:
        if not isinstance(table, pd.DataFrame):
            raise ValueError(f"the pool is a DataFrame, so {what} must be one too, with the same columns")
        given = by_key(table, what)
        if missing := [tidy(columns[name].name) for name in encoders if name not in given]:
            raise ValueError(f"{what} lacks these columns of the pool: {', '.join(missing[:10])}")
        try:
            return np.hstack([encoder(given[name]) for name, encoder in encoders.items()], dtype=np.float32)
        except ValueError as error:
            raise ValueError(f"{what}: {error}") from None

    return encode
