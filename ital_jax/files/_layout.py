"""Finding the table among a sheet's cells: its header, and the lines that are no rows of it.

A line is left out only if it is certainly no data, and every such line is reported.
"""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from ital_jax.tables import MISSING, NumberFormat, as_text, folded, listed, read_numbers, tidy

_HEAD = 200  # lines among which the header is looked for, and that show what the rows are like
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|итого|合计|合計):?")
_REMARK = re.compile(r"(source|notes?|generated|exported)\b.*:.*|[#*] .*|```")


def find_header(grid: pd.DataFrame, wanted: Collection[str]) -> tuple[int, int]:
    """How many of the `wanted` names the header has, and its line.

    It is the first full line with the most of them. Where a merged cell repeats a name, it is the fuller line.
    """
    names = {line: [name for name in map(folded, row) if name] for line, *row in grid.head(_HEAD).itertuples()}
    widest, wanted = max(map(len, names.values()), default=0), set(map(folded, wanted))
    found = {line: len(wanted & set(row)) for line, row in names.items() if 2 * len(row) > min(widest, 6)}
    line = max(found, key=found.__getitem__, default=0)
    while found.get(line + 1) == found.get(line) != 0 and len(names[line + 1]) > len(names[line]):
        line += 1
    return found.get(line, 0), line


def find_table(grid: pd.DataFrame, wanted: Collection[str], notes: list[str]) -> pd.DataFrame:
    """The rows under their column names, with blank cells as missing values. `grid` is indexed by line."""
    if not (line := find_header(grid, wanted)[1]):
        raise ValueError("it is empty")
    header, body = grid.loc[line].map(tidy), grid.loc[line + 1 :]
    body = pd.DataFrame({place: cells.mask(_is_blank(cells)) for place, cells in body.items()}, body.index)
    blank = body.isna().all(axis=1)
    left_out = {
        "above the header": list(grid.index[: line - 1]),
        "blank": list(body.index[blank & ~blank[::-1].cummin()[::-1]]),
    }
    body = body[~blank]
    if repeats := _repeats(body, header):
        left_out["the header again"], body = repeats, body.drop(repeats)
    if _continues_header(body):
        second = body.iloc[0].map(tidy)
        if (second[header == ""] != "").any():
            header = second.where(second != "", header)
        left_out["part of the header"], body = [body.index[0]], body.iloc[1:]
    left_out["totals or remarks"] = _remarks(body)
    body = body[~body.index.isin(left_out["totals or remarks"])]
    if reasons := [f"{_lines(lines)} ({reason})" for reason, lines in left_out.items() if lines]:
        notes.append(f"Not taken as rows: {'; '.join(reasons)}.")
    return _named(body, header)


def _is_blank(cells: pd.Series) -> pd.Series:
    return (
        cells.map(lambda cell: isinstance(cell, str) and not cell.strip())
        if cells.dtype == object
        else cells.str.strip() == ""
    )


def _repeats(body: pd.DataFrame, header: pd.Series) -> list[int]:
    """The lines that repeat the header, as in files that were joined."""
    names = header[header != ""]
    for place, name in names.items():
        body = body[as_text(body[place]).str.lstrip("\ufeff") == name]
        if body.empty:
            break
    return list(body.index) if len(names) > 1 else []


def _is_number(table: pd.DataFrame) -> pd.DataFrame:
    return table.apply(lambda cells: ~np.isnan(read_numbers(cells, NumberFormat())))


def _continues_header(body: pd.DataFrame) -> bool:
    """Whether the first line holds units or more names: it has no number, but words above two columns of numbers."""
    first = body.iloc[0].dropna().map(folded) if len(body) > 3 else pd.Series()
    words = first[~first.isin(MISSING | {"unknown", "missing", "none"})]
    if len(words) < 2 or _is_number(words.to_frame()).any().any():
        return False
    below = body.iloc[1:_HEAD][words.index]
    over_numbers = (_is_number(below) | below.map(folded).isin(MISSING)).all() & below.notna().any()
    # A row of data would also have a name in its first cell, or a category that other rows share.
    like_data = pd.notna(body.iat[0, 0]) or below.map(folded).eq(words).any().any()
    return over_numbers.sum() >= 2 and (over_numbers.all() or not like_data)


def _remarks(body: pd.DataFrame) -> list[int]:
    """The lines of totals at the end, and the remarks that stand alone on a line while the rows are much fuller."""
    counts = body.notna().to_numpy().sum(1)
    alone = body[(counts == 1) & body.iloc[:, 0].notna()] if len(body) and np.median(counts) >= 3 else body[:0]
    lines = [line for line, cell in alone.iloc[:, 0].items() if _REMARK.fullmatch(folded(cell))]
    rest = body[~body.index.isin(lines)]
    while len(rest) > 2 and _is_total(rest):
        lines.append(rest.index[-1])
        rest = rest.iloc[:-1]
    return sorted(lines)


def _is_total(body: pd.DataFrame) -> bool:
    """Whether the last line says "Total" and has only numbers: sums, or where a row would have some text too."""
    last = body.iloc[-1].dropna()
    named = last.map(lambda cell: bool(_TOTAL.fullmatch(folded(cell))))
    if named.sum() != 1 or len(last) < 2 or not _is_number(last[~named].to_frame()).all().all():
        return False
    for place in last.index[~named]:
        for form in (NumberFormat("."), NumberFormat(",")):
            values = read_numbers(body[place], form)
            if values[-1] and np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3):
                return True
    return bool(body.iloc[:-1].drop(columns=last.index).notna().all().any())


def _lines(lines: list[int]) -> str:
    """Such as "lines 1 to 3, 9"."""
    runs = np.split(np.array(lines), np.flatnonzero(np.diff(lines) > 1) + 1)
    return (
        "line"
        + "s" * (len(lines) > 1)
        + " "
        + listed((run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs), 12)
    )


def _named(body: pd.DataFrame, header: pd.Series) -> pd.DataFrame:
    last = header.index[header != ""][-1]
    beyond = body.loc[:, last + 1 :].notna().any(axis=1)
    if beyond.any() and body.dtypes.iloc[0] == "str":  # In a text table, a stray delimiter has shifted these cells.
        raise ValueError(f"line {beyond.idxmax()} has more cells than the header; check its quotes, and --delimiter")
    kept = [place for place in body if header[place] or body[place].notna().any()]
    return body[kept].set_axis([header[place] or f"Unnamed: {place}" for place in kept], axis=1)
