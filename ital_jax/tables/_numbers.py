"""Numbers as people write them: with group marks, signs, limits and units, or as times and durations."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from ital_jax.tables._cells import as_text

Values = Float[np.ndarray, "rows"]

# The units of each quantity, as multiples of the first. A column may mix those of one quantity.
_QUANTITIES = (
    {"g": 1, "µg μg mcg": 1e-6, "mg": 1e-3, "kg": 1e3, "t": 1e6, "oz": 28.349523125, "lb lbs": 453.59237},
    {"m": 1, "nm": 1e-9, "µm μm": 1e-6, "mm": 1e-3, "cm": 0.01, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"l": 1, "ml": 1e-3, "cl": 0.01, "dl": 0.1},
    {
        "s sec secs second seconds": 1,
        "ms": 1e-3,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86_400,
        "w wk week weeks": 604_800,
        "mo month months": 2_629_800,
        "y yr yrs year years": 31_557_600,
    },
    {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
    {" ": 1, "k": 1e3, "m": 1e6, "b bn": 1e9},
)
_UNITS = [{name: size for names, size in units.items() for name in names.split(" ")} for units in _QUANTITIES]
_SECONDS = _UNITS[3]

_DIGITS = {
    ".": r"(?:\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?|\.\d+",
    ",": r"(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+",
}
_PARTS = (
    r"^[<>≤≥~≈=]* ?(?P<sign>[-+(]?) ?(?:[a-z]{0,2}[$€£¥₹]|usd|eur|gbp|chf)? ?(?P<late_sign>-?)"
    r"(?P<digits>[.,]?\d[\d.,]*)(?P<exponent>(?:e[+-]?\d+)?) ?(?P<unit>[^\d\s()+-]{0,9}[23]?)[)+]?(?P<last_sign>-?)$"
)
_CLOCK = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?|h)?")
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]+?)t?(?![a-z])[ ,]*")


class NumberFormat(NamedTuple):
    """How a column writes its numbers.

    Attributes:
        decimal: The decimal mark. It settles cells such as 1,234, which can be read either way.
        units: The size of each unit that the column may use, in the column's commonest unit.
    """

    decimal: str = "."
    units: tuple[tuple[str, float], ...] = (("", 1.0),)


def plain_numbers(cells: pd.Series) -> Values | None:
    """The values, if every cell is empty or a number as a program writes it. This is the quick and usual case."""
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds().to_numpy(float, na_value=np.nan)
    try:
        cells = cells if cells.dtype.kind in "biuf" else cells.astype("float64[pyarrow]")
        return cells.to_numpy(float, na_value=np.nan)
    except (ValueError, TypeError, NotImplementedError):
        return None


def _normalised(cells: pd.Series) -> pd.Series:
    if cells.dtype == object:  # A workbook's true numbers are written so that no decimal mark can change them.
        cells = cells.map(lambda cell: f"{cell:.17e}" if isinstance(cell, float) else cell)
    text = as_text(cells).str.normalize("NFKC").str.lower().str.replace("−", "-")
    text = text.str.replace(r"[ '’](\d{3})\b", r"\1", regex=True)  # 1 234 567
    return text.str.rstrip("/")  # Reference managers write a year as 2009//.


def _parts(text: pd.Series) -> pd.DataFrame:
    """Each cell's pieces, and under "." and "," whether that can be its decimal mark."""
    parts = text.astype("large_string[pyarrow]").str.extract(_PARTS).astype("str").fillna("")
    parts["unit"] = parts["unit"].str.strip("$€£¥₹.")
    return parts.assign(**{mark: parts["digits"].str.fullmatch(pattern) for mark, pattern in _DIGITS.items()})


def decimal_evidence(cells: pd.Series) -> dict[str, pd.Series]:
    """The cells that need a decimal point ("."), those that need a comma (","), and those that fit both ("?")."""
    if isinstance(cells.dtype, pd.StringDtype) and plain_numbers(cells) is not None:  # The usual case needs no parsing.
        both = cells.str.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}")
        return {".": cells[cells.str.fullmatch(r"[+-]?\d*\.\d*") & ~both], ",": cells[:0], "?": cells[both]}
    parts = _parts(_normalised(cells))
    typed = parts["exponent"] == ""
    both = parts["."] & parts[","] & parts["digits"].str.contains("[.,]")
    return {
        ".": cells[parts["."] & ~parts[","] & typed],
        ",": cells[parts[","] & ~parts["."] & typed],
        "?": cells[both],
    }


def number_format(cells: pd.Series, decimal: str) -> NumberFormat:
    """The format of a column whose decimal mark is `decimal`."""
    if plain_numbers(cells) is not None:
        return NumberFormat(decimal)
    parts = _parts(_normalised(cells))
    counts = parts["unit"][parts["."] | parts[","]].value_counts()
    named = counts.drop("", errors="ignore")
    if cells.dtype.kind == "m" or named.empty or (named.sum() < counts.sum() / 2 and not _is_known(named.index[0])):
        return NumberFormat(decimal)
    commonest = named.index[0]
    quantities = [units for units in _UNITS if commonest in units] or [{commonest: 1}]
    units = max(quantities, key=lambda units: counts[counts.index.isin(list(units))].sum())
    base = 1 if "" in units or units is _SECONDS else units[commonest]
    sizes = {"": units[commonest] / base} | {name: size / base for name, size in units.items()}
    return NumberFormat(decimal, tuple(sizes.items()))


def _is_known(unit: str) -> bool:
    return unit == "%" or any(unit in units for units in _UNITS)


def read_numbers(cells: pd.Series, form: NumberFormat) -> Values:
    """Each cell's number, or NaN if it holds no finite one. A limit such as <25 is 25, and a time is in seconds."""
    values = plain_numbers(cells) if form.decimal == "." or cells.dtype.kind != "O" else None
    if values is None:
        codes, distinct = pd.factorize(_normalised(cells))
        values = _parse(pd.Series(distinct), form)[codes]
    else:
        values = values * dict(form.units)[""]
    return np.where(np.isfinite(values), values, np.nan)


def _parse(text: pd.Series, form: NumberFormat) -> Values:
    parts = _parts(text)
    digits, comma = parts["digits"], parts[","] & (~parts["."] | (form.decimal == ","))
    digits = digits.str.replace(",", "").mask(comma, digits.str.replace(".", "").str.replace(",", "."))
    sizes = (digits + parts["exponent"]).where(parts["."] | parts[","]).astype("float64[pyarrow]")
    negative = (parts["sign"] + parts["late_sign"] + parts["last_sign"]).str.contains(r"[-(]")
    values = sizes.to_numpy(float, na_value=np.nan) * np.where(negative, -1, 1)
    values *= parts["unit"].map(dict(form.units)).to_numpy(float, na_value=np.nan)
    timed = np.isnan(values) & text.str.match(r"-?\d+(:| days?)|(pt?)?\d+(\.\d+)? ?[a-z]").to_numpy()
    values[timed] = [_seconds(cell) for cell in text[timed]]
    return values


def _seconds(text: str) -> float:
    """A time of day or a duration, such as 9:30 pm, 2 days 03:00:00, 1h 30m or PT5M."""
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in clock.groups()[:4])
        hours = hours % 12 + 12 * (clock[5] == "p") if clock[5] else hours
        return ((24 * days + hours) * 60 + minutes) * 60 + seconds
    spans = _SPAN.findall(text)
    whole = _SPAN.sub("", text) in (("p", "pt") if len(spans) == 1 else ("", "p", "pt"))
    return sum(float(count) * _SECONDS.get(unit, np.nan) for count, unit in spans) if spans and whole else np.nan
