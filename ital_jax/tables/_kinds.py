"""The rules that decide what kind of values a column holds."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from ital_jax.tables._cells import as_text, folded, is_missing, tidy
from ital_jax.tables._dates import read_dates
from ital_jax.tables._numbers import NumberFormat, number_format, read_numbers
from ital_jax.tables._vectors import vector

KINDS = ("number", "date", "category", "text", "vector", "id", "unused")
FEATURE_KINDS = KINDS[:5]

_SAMPLE = 2000  # cells from which a column's kind is decided
_FEW = 20  # distinct values that are taken for categories, whatever they look like
_ID_NAME = re.compile(r"(.*[\W_])?(id|uuid|guid|doi|url)|id[\W_].*|index|idx|row|key|unnamed: \d+|file ?_?(name)?|#|")
_UNSPACED = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u0f00-\u0fff\u3040-\u30ff\u3400-\u9fff]"  # Thai, Chinese and the like
)


class Column(NamedTuple):
    """How one column is read.

    Attributes:
        name: Its name in the pool.
        kind: One of number, date, category, text, vector, id and unused.
        reason: Why it is no feature, if it is none.
        numbers: The decimal mark and the units of a column of numbers.
        date_order: "dmy" or "mdy", for dates that could be read either way.
        length: The numbers in each vector.
    """

    name: str
    kind: str
    reason: str = ""
    numbers: NumberFormat = NumberFormat()
    date_order: str = "mdy"
    length: int = 0

    @property
    def counts_rows(self) -> bool:
        """Whether it only numbers the rows, so that it may be numbered afresh when they are sorted."""
        return self.reason == "it counts the rows" or folded(self.name).startswith(("unnamed:", "index", "row", "#"))


def sample(cells: pd.Series) -> pd.Series:
    """Some of the cells that hold a value, from all over the column."""
    some = _spread(cells.dropna(), 4 * _SAMPLE)
    return _spread(some[~is_missing(some)], _SAMPLE)


def _spread(cells: pd.Series, count: int) -> pd.Series:
    return (
        cells if len(cells) <= count else cells.iloc[np.sort(np.random.default_rng(0).choice(len(cells), count, False))]
    )


def vector_length(present: pd.Series) -> int:
    """The length that most of these cells' vectors have, or 0 if most of the cells are no such vectors."""
    lengths = Counter(0 if numbers is None else len(numbers) for numbers in map(vector, present[:100]))
    length, count = lengths.most_common(1)[0]
    return length if count > lengths.total() / 2 else 0


def decide(cells: pd.Series, present: pd.Series) -> tuple[str, str]:
    """A column's kind, and the reason if it is no feature. `present` is its `sample`."""
    if present.empty:
        return "unused", "it is empty"
    if vector_length(present):
        return "vector", ""
    text = as_text(present)
    distinct = text.nunique()
    if _is_named_id(cells.name):
        return ("id", "it is named as an ID") if distinct > min(64, len(text) / 2) else ("category", "")
    all_differ = distinct > max(0.9 * len(text), 5)
    if pd.api.types.infer_dtype(present) != "boolean" and (kind := _measured_kind(present, text)):
        if all_differ and text.str.fullmatch(r"\d{16,18}[1-9]|0\d{3,}").mean() > 0.8:
            return "id", "its values are codes that nearly all differ"
        return ("id", "it counts the rows") if kind == "number" and _counts_up(cells) else (kind, "")
    words = _words(text.drop_duplicates())
    if words >= 5 or (words >= 3 and distinct > min(_FEW, len(text) / 2)) or (words >= 1.5 and all_differ):
        return "text", ""
    return ("id", "its values nearly all differ") if all_differ else ("category", "")


def _is_named_id(name: object) -> bool:
    return bool(_ID_NAME.fullmatch(folded(name)) or re.search("[a-z]I[dD]$", tidy(name)))


def _measured_kind(present: pd.Series, text: pd.Series) -> str | None:
    """ "number" or "date", if most cells are that, or if the rest are a few words that stand for no value."""
    if present.dtype.kind in "iufmM":
        return "date" if present.dtype.kind == "M" else "number"
    for kind, read in (
        ("number", lambda: read_numbers(present, number_format(present, "."))),
        ("date", lambda: read_dates(present, "dmy")),
    ):
        parsed = ~np.isnan(read())
        values, words = text[parsed].nunique(), text[~parsed].nunique()
        if values + words <= _FEW and words > 1 and parsed.mean() < 0.9:  # Grades such as 1, 2, 3, A and B.
            continue
        if parsed.mean() > 0.5 or (values > 4 * max(words, 2)):
            return kind
    return None


def _counts_up(cells: pd.Series) -> bool:
    values = read_numbers(cells.iloc[:_SAMPLE], NumberFormat())
    return len(values) > 5 and bool((np.diff(values[~np.isnan(values)]) == 1).all()) and np.isnan(values).mean() < 0.1


def _words(text: pd.Series) -> float:
    """The mean number of words. In scripts without spaces, two characters count as one."""
    return float((text.str.count(r"\s+") + 1 + text.str.count(_UNSPACED) / 2).mean())
