"""Dates, as seconds since 1970."""

import warnings

import numpy as np
import pandas as pd
from jaxtyping import Float

from ital_jax.tables._cells import as_text

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(,?[t ] ?(at )?\d\d?:\d\d.*)?"
_YEAR_FIRST = r"[12]\d{3}[-/.]\d\d?[-/.]\d\d?" + _TIME + r"|[12]\d{3}-(0\d|1[012])"
_YEAR_LAST = r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?:\d\d){1,2}"
_DAY = r"\d\d?(st|nd|rd|th)?\.?"
_NAMED = rf"([a-z]{{3,9}},? )?({_DAY}[ /-]?{_MONTH}|{_MONTH}([ -]{_DAY})?),?[ /-]?(\d\d){{1,2}}{_TIME}"


def order_evidence(cells: pd.Series) -> dict[str, pd.Series]:
    """The cells that start with the day ("dmy"), with the month ("mdy"), and that may do either ("?")."""
    parts = as_text(cells).str.extract(f"^{_YEAR_LAST}(?:$|[ T,])")
    first, second = parts["first"].astype(float), parts["second"].astype(float)
    day_first = (first > 12) | (parts["mark"] == ".")  # No country that writes dates with points puts the month first.
    return {
        "dmy": cells[day_first],
        "mdy": cells[second > 12],
        "?": cells[(first <= 12) & (second <= 12) & (first != second)],
    }


def read_dates(cells: pd.Series, order: str) -> Float[np.ndarray, "rows"]:
    """Each cell's date, or NaN if it holds none. `order` settles dates such as 01/02/2024. The default zone is UTC."""
    if cells.dtype.kind == "M":
        return _seconds(pd.to_datetime(cells, utc=True))
    codes, distinct = pd.factorize(as_text(cells).str.replace("年|月", "-", regex=True).str.replace("日", ""))
    text, values = pd.Series(distinct), np.full(len(distinct), np.nan)
    for pattern, options in (
        (_YEAR_FIRST, {"format": "ISO8601"}),  # This is a hundred times as quick as the general parser.
        (f"{_YEAR_FIRST}|{_NAMED}", {"format": "mixed"}),
        (_YEAR_LAST + _TIME, {"format": "mixed", "dayfirst": order == "dmy"}),
    ):
        chosen = np.isnan(values) & text.str.lower().str.fullmatch(pattern).to_numpy()
        with warnings.catch_warnings(action="ignore"):
            values[chosen] = _seconds(pd.to_datetime(text[chosen], utc=True, errors="coerce", **options))
    return values[codes]


def _seconds(dates: pd.Series) -> np.ndarray:
    return (
        (dates.dt.as_unit("ms") - pd.Timestamp(0, unit="s", tz="UTC"))
        .dt.total_seconds()
        .to_numpy(float, na_value=np.nan)
    )
