"""What the text in a table's cells means: numbers, dates, missing values and labels."""

import re
from collections import Counter
from collections.abc import Hashable
from pathlib import Path

import pandas as pd

from ital_jax.features._tables import key, tidy
from ital_jax.learner._answers import Answer

_MISSING = ["na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "–", "—", "."]
_DECORATION = "[\\s\u00a0\u202f'’$€£¥%]"
_ERROR = r"#(div/0!|value!|ref!|num!|name\?|null!)"


def _number(decimal: str) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    return rf"[+-]?((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)({point}\d*)?|{point}\d+)(e[+-]?\d+)?|[+-]?inf(inity)?"


def _bare(cells: pd.Series) -> pd.Series:
    """The cells that hold something, as a number would be written without its decoration."""
    text = cells.dropna().astype(str).str.strip().str.lower()
    text = text[~text.isin(_MISSING) & ~text.str.fullmatch(_ERROR)]
    if (
        len(text)
        and (unit := re.fullmatch(r"[-+\d.,]*\d( ?[^\d\s]+)", text.iloc[0]))
        and text.str.endswith(unit[1]).all()
    ):
        text = text.str.removesuffix(unit[1])
    return (
        text.str.replace(_DECORATION, "", regex=True)
        .str.replace("−", "-")
        .str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    )


def typed(path: Path, table: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """`table` with its columns of numbers and dates converted. A stray value in one of them is an error."""
    table = table.infer_objects()  # A workbook's numbers and dates arrive as objects.
    bare = {name: _bare(cells) for name, cells in table.items() if cells.dtype.kind == "O"}
    fits = {name: {mark: text.str.fullmatch(_number(mark)) for mark in ".,"} for name, text in bare.items()}
    numeric = {name: fit for name, fit in fits.items() if (fit["."] | fit[","]).mean() > 0.8}
    votes = {mark: any((fit[mark] & ~fit[other]).any() for fit in numeric.values()) for mark, other in (".,", ",.")}
    converted = {name: _dates(path, table[name]) for name in bare if name not in numeric}
    for name, fit in numeric.items():
        text, counts = bare[name], {mark: fit[mark].sum() for mark in ".,"}
        # Where a column fits both marks, as 1,234 does, the table's other columns decide.
        mark = decimal or max(".,", key=lambda mark: (counts[mark], votes[mark]))
        if (
            not decimal
            and counts["."] == counts[","]
            and votes["."] == votes[","]
            and (commas := text.str.contains(",")).any()
        ):
            raise _stray(
                path, table[name], commas.idxmax(), "could have either decimal mark; give --decimal , or --decimal ."
            )
        if not (good := fit[mark] & ~text.str.contains("inf")).all():
            raise _stray(path, table[name], good.idxmin(), "is not a finite number; correct it, or --ignore the column")
        converted[name] = text.str.replace("," if mark == "." else ".", "").str.replace(",", ".").astype(float)
    return table.assign(**converted)


def _stray(path: Path, cells: pd.Series, line: Hashable, problem: str) -> ValueError:
    return ValueError(f"line {line} of {path}: {tidy(cells[line])!r} in column {cells.name!r} {problem}")


def _dates(path: Path, cells: pd.Series) -> pd.Series:
    text = cells.dropna().astype(str).str.strip()
    text = text[~text.str.lower().isin(_MISSING)]
    if (
        not len(text)
        or not text.str.fullmatch(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2})([T ].*)?").all()
    ):
        return cells
    first, second = (text.str.extract(r"(\d+)\D(\d+)")[i].astype(int) for i in (0, 1))
    if first.max() <= 12 and second.max() <= 12 and (first != second).any():
        raise _stray(
            path,
            cells,
            (first != second).idxmax(),
            "could start with the day or the month; write dates as 2024-01-31, or --ignore the column",
        )
    return pd.to_datetime(text, format="mixed", dayfirst=12 < first.max() <= 31, utc=True, errors="coerce")


def labels(path: Path, cells: pd.Series, regression: bool, decimal: str | None) -> dict[int, Hashable]:
    """The answers by line. Spellings that differ in case or spaces are one class, named by the commonest."""
    text = cells.dropna().map(tidy).astype(object)
    special = {answer.value: answer for answer in Answer}
    plain = text[~text.map(key).isin(list(special))]
    if regression:
        values = typed(path, cells[plain.index].to_frame(), decimal).iloc[:, 0].dropna()
        if len(values) and values.dtype.kind not in "iuf":
            raise _stray(path, cells, pd.to_numeric(values, errors="coerce").isna().idxmax(), "is not a number")
        return {
            line: special.get(key(cell)) or float(values[line])
            for line, cell in text.items()
            if key(cell) in special or line in values
        }
    names = {key(spelling): spelling for spelling, _ in reversed(Counter(plain).most_common())} | special
    if (
        plain.str.fullmatch(_number(".") + "|" + _number(",")).all()
        and plain.str.contains("[.,]").mean() > 0.5
        and len(names) > 22
    ):
        raise ValueError(f"column {cells.name!r} of {path} holds measurements, not classes; give --regression")
    return {line: names[key(cell)] for line, cell in text.items()}
