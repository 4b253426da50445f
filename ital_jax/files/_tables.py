"""A table's cells, from whichever format holds them."""

import csv
import gzip
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from python_calamine import CalamineError

from ital_jax.files import _records, _workbooks
from ital_jax.files._delimited import read_delimited, read_text
from ital_jax.files._layout import find_header, find_table
from ital_jax.tables import by_folded_name, folded, listed

_DAMAGED = (
    ValueError,
    LookupError,
    EOFError,
    csv.Error,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    CalamineError,
)


class Dialect(NamedTuple):
    """What the user has said about their tables. What is None is worked out."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None


def read_cells(path: Path, dialect: Dialect, wanted: Sequence[str], notes: list[str]) -> pd.DataFrame:
    """The table's rows, indexed by the line at which a spreadsheet or an editor shows them.

    `wanted` are names that the header should have. What the user should know is added to `notes`.
    """
    path.stat()  # A file that is not there is named as such, whichever library would have opened it.
    suffix, found = Path(path.name.lower().removesuffix(".gz")).suffix, list[str]()
    try:
        if path.is_dir() or suffix in _records.PARQUET:
            table = _records.read_parquet(path)
        elif suffix in _workbooks.SUFFIXES:
            table = _read_workbook(path, dialect.sheet, wanted, found)
        elif suffix in (".jsonl", ".ndjson"):
            table = _records.read_json_lines(read_text(path, dialect.encoding, found))
        elif suffix == ".ris":
            table = _records.read_ris(
                read_text(path, dialect.encoding, found), wanted[0] if len(wanted) == 1 else "label"
            )
        elif suffix == ".json":
            raise ValueError("JSON is read with one object on each line, from a file whose name ends in .jsonl")
        else:
            grid = read_delimited(read_text(path, dialect.encoding, found), dialect.delimiter, wanted, found)
            table = find_table(grid, wanted, found)
    except UnicodeError:
        raise ValueError(f"{path} is not {dialect.encoding} text; check --encoding") from None
    except _DAMAGED as error:
        raise ValueError(f"cannot read {path}: {error}") from None
    by_folded_name(table, str(path))
    notes += [f"{path}: {note}" for note in found]
    return table.rename(columns=str).rename_axis("line")


def _read_workbook(path: Path, sheet: str | None, wanted: Sequence[str], notes: list[str]) -> pd.DataFrame:
    """The sheet of that name, or else the first visible one that has the wanted columns."""
    visible, hidden = _workbooks.sheet_names(path)
    names = listed([*map(repr, visible), *(f"{name!r} (hidden)" for name in hidden)], 12)
    named = [name for name in visible + hidden if sheet and folded(name) == folded(sheet)]
    if sheet and not named and len(visible) > 1:
        raise ValueError(f"it has no sheet {sheet!r}; give --sheet one of {names}")
    if sheet and not named:  # Of the pool's and the target's workbooks, only one may have several sheets.
        notes.append(f"It has no sheet {sheet!r}, so its only one is read.")
    for name in named or visible:
        grid, uncalculated = _workbooks.read_sheet(path, name)
        found, header = find_header(grid, wanted)
        if found or len(named or visible) == 1:
            break
    else:
        raise ValueError(f"no visible sheet has a column {wanted[0]!r}; check --label, or give --sheet one of {names}")
    if not named and len(visible + hidden) > 1:
        notes.append(f"Only the sheet {name!r} is read. --sheet chooses among {names}.")
    if lost := [(line, place) for line, place in uncalculated if line > header and place < grid.shape[1]]:
        raise ValueError(
            f"the formulas in column {grid.at[header, lost[0][1]]!r} have no stored values, as on line {lost[0][0]}; "
            "open the workbook in a spreadsheet program, and save it"
        )
    return find_table(grid, wanted, notes)
