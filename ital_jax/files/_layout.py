"""Finding the table in a file: its delimiter, its header, and the line of each row."""

import csv
import itertools
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ital_jax.features._tables import by_key, key, tidy

MOST_BYTES = 2**31
_HEAD = 200  # records from which the layout is worked out
_LARGE = 2**18  # bytes from which pandas, not we, converts the columns of plain numbers


class Dialect(NamedTuple):
    """What the user has said about their tables. What is None is worked out."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None
    sheet: str | None = None


def read_cells(path: Path, dialect: Dialect, names: Collection[str]) -> pd.DataFrame:
    """The rows that are not blank, indexed by the line at which a spreadsheet shows them. A blank cell is missing.

    The header is the first full record with the most of `names` in it.
    """
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MOST_BYTES >> 30} GB for a table")
    wanted, suffix = set(map(key, names)), path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            body = pd.read_parquet(path)
            body = body.reset_index(drop=body.index.names == [None])
            header, line = body.columns.tolist(), 1
        elif suffix in (".xlsx", ".xlsm"):
            cells = pd.read_excel(path, dialect.sheet or 0, header=None, dtype=object, keep_default_na=False)
            line = _header_line(cells.head(_HEAD).to_numpy().tolist(), wanted)[1]
            header, body = cells.iloc[line - 1].tolist(), cells.iloc[line:]
        else:
            header, line, body = _read_text(path, dialect, wanted)
    except UnicodeError:
        raise ValueError(f"{path} is not {dialect.encoding} text; name its encoding, as in --encoding cp1252") from None
    except (ValueError, LookupError, csv.Error, zipfile.BadZipFile) as error:
        raise ValueError(f"cannot read {path}: {error}") from None
    return _trim(path, header, body.set_axis(np.arange(len(body)) + line + 1))


def _header_line(records: list[list], wanted: set[str]) -> tuple[int, int]:
    """How many wanted names the header has, and its line."""
    filled = [[cell for cell in map(key, record) if cell] for record in records]
    widest = max(map(len, filled), default=0)
    if not widest:
        raise ValueError("it is empty")
    found = [
        (len(wanted & set(cells)), line) for line, cells in enumerate(filled, 1) if 2 * len(cells) > min(widest, 6)
    ]
    return max(found, key=lambda item: item[0])


def _read_text(path: Path, dialect: Dialect, wanted: set[str]) -> tuple[list[str], int, pd.DataFrame]:
    encoding = "utf-8-sig" if dialect.encoding.lower() in ("utf-8", "utf8") else dialect.encoding

    def head(delimiter: str) -> list[list[str]]:
        with path.open(encoding=encoding, newline="") as file:
            return list(itertools.islice(csv.reader(file, delimiter=delimiter, skipinitialspace=True), _HEAD))

    def merit(delimiter: str) -> tuple[bool, int, float, int]:
        records = head(delimiter)
        matches, line = _header_line(records, wanted)
        widths = np.array([len(record) for record in records[line - 1 :] if record])
        return widths[0] > 1, matches, round(np.mean(widths == widths[0]), 1), widths[0]

    delimiter = (dialect.delimiter or max(",;\t|", key=merit)).replace("\\t", "\t")
    if len(delimiter) != 1:
        raise ValueError("--delimiter must be one character")
    records = head(delimiter)
    line, width = _header_line(records, wanted)[1], max(map(len, records))
    header, sample = (
        records[line - 1],
        pd.DataFrame([(r + [""] * width)[:width] for r in records[line:]], columns=range(width), dtype=str),
    )
    large = path.stat().st_size > _LARGE and dialect.decimal != ","
    plain = sample.apply(
        lambda cells: cells.str.fullmatch(r"(-?(0|[1-9]\d{0,14})(\.(\d{1,2}|\d{4,}))?([eE][+-]?\d+)?)?").mean() > 0.9
    )
    text = [
        i
        for i in range(width)
        if not (large and plain[i] and i < len(header) and (len(wanted) > 1 or key(header[i]) not in wanted))
    ]
    body = pd.read_csv(
        path,
        sep=delimiter,
        encoding=encoding,
        names=range(width),
        skiprows=line,
        dtype=dict.fromkeys(text, str),
        skip_blank_lines=False,
        skipinitialspace=True,
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )
    return header, line, body


def _trim(path: Path, header: list, body: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for index, (_, cells) in enumerate(body.items()):
        if cells.dtype.kind == "O":
            cells = cells.mask(cells.astype(str).str.strip() == "")
        name = tidy(header[index]) if index < len(header) else ""
        if not name and cells.count() and index >= len(header):
            raise ValueError(
                f"line {cells.first_valid_index()} of {path} has more cells than the header; check --delimiter"
            )
        if name or cells.count():
            columns[index] = cells.rename(name or f"Unnamed: {index}")
    table = pd.concat(columns.values(), axis=1).dropna(how="all")
    by_key(table, str(path))
    if all(cells.dtype.kind == "O" for _, cells in table.items()):  # Files that were joined repeat their header.
        table = table[(table != table.columns).any(axis=1)]
    while len(table) and _is_footer(table.iloc[-1]):
        table = table.iloc[:-1]
    return table


def _is_footer(row: pd.Series) -> bool:
    """A row of totals, or a note that stands alone in the first of several columns."""
    first = key(row.iloc[0]).rstrip(":")
    return first in ("total", "totals", "grand total") or (
        len(row) > 3 and row.count() == 1 and bool(first) and not first[-1].isdigit()
    )
