"""Cells and column names as text: when two are the same, and when a cell is missing."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

# What programs write for "no value". People's words, such as "none" or "unknown", may be real categories.
MISSING = frozenset(
    ["", "na", "n/a", "nan", "nat", "<na>", "null", "\\n", "?", "-", "–", "—", "."]
    + ["#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
)
_MISSING_PATTERN = f"(?:{'|'.join(map(re.escape, sorted(MISSING)))})"  # pandas takes 3 ms to set up each `isin`.


def tidy(value: Any) -> str:
    """A cell or a name as text, without stray spaces, and with 1.0 as 1."""
    if isinstance(value, list | tuple | np.ndarray):
        return "; ".join(map(tidy, value))
    text = "" if pd.isna(value) else " ".join(str(value).replace("\0", "").split())
    return re.sub(r"^([+-]?\d+)[.,]0{1,2}$", r"\1", text)


def folded(value: Any) -> str:
    """A name, a class or a category without its case and stray spaces, so that two spellings of it are equal."""
    return unicodedata.normalize("NFKC", tidy(value)).casefold()


def by_folded_name(table: pd.DataFrame, what: str) -> dict[str, pd.Series]:
    """The columns under their `folded` names. `what` names the table in an error."""
    columns: dict[str, pd.Series] = {}
    for name, column in table.items():
        if columns.setdefault(folded(name), column) is not column:
            raise ValueError(f"{what} has two columns named {tidy(name)!r}")
    return columns


def as_text(cells: pd.Series) -> pd.Series:
    """Every cell as text, with "" where there is no value."""
    if cells.dtype == object:
        cells = cells.map(lambda cell: cell if isinstance(cell, str) else tidy(cell))
    return cells.astype("str").fillna("").str.strip()


def is_missing(cells: pd.Series) -> np.ndarray:
    """Whether each cell is empty, or holds a mark such as NA."""
    if cells.dtype.kind != "O":
        return cells.isna().to_numpy()
    if cells.dtype == object:  # Long vectors would be slow to write out.
        cells = cells.map(lambda cell: (len(cell) or "") if isinstance(cell, list | tuple | np.ndarray) else cell)
    return as_text(cells).str.lower().str.fullmatch(_MISSING_PATTERN).to_numpy()


def listed(items: Iterable[Any], most: int = 6) -> str:
    """The first few items for a message, and how many more there are."""
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
