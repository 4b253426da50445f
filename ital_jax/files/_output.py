"""Results in the format that a file's suffix names, in which users' text stays text."""

import gzip
import io
import json
import math
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ital_jax._storage import check_replaceable, replacing
from ital_jax.files._images import SHEET_SUFFIXES

_NUMBER = r"[+-]?(?:\d[\d.,]*+|[.,]\d++)(?:[eE][+-]?\d++)?%?"
# A spreadsheet starts a cell at any separator that its user has chosen, even inside our quotes: `x;=1+1` is a formula.
# See OWASP's page on CSV injection.
_BEFORE_FORMULA = re.compile(rf"(?:\A|(?<=[,;\t\n]))(?:[^\S\t\n]|[\"\x00\ufeff])*+(?=[-=+@－＝＋＠])(?!{_NUMBER}\Z)")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SHEET_ROWS, _CELL_CHARACTERS, _SHEET_DIGITS = 1_048_576, 32_767, 15


def _cells(column: pd.Series, convert: Callable[[Any], Any]) -> pd.Series:
    """`convert` of each cell that is not missing. `Series.map` would make floats of large integers beside a gap."""
    values = (cell.item() if isinstance(cell, np.number | np.bool_) else cell for cell in column.astype(object))
    cells = [None if missing else convert(cell) for cell, missing in zip(values, column.isna(), strict=True)]
    return pd.Series(cells, column.index, object)


def _convert(table: pd.DataFrame, convert: Callable[[Any], Any]) -> pd.DataFrame:
    """`convert` of every header and every cell."""
    columns = {place: _cells(column, convert) for place, (_, column) in enumerate(table.items())}
    return pd.DataFrame(columns).set_axis([convert(str(name)) for name in table.columns], axis=1)


def _delimited_cell(cell: Any) -> Any:
    """A quote before whatever a spreadsheet would take for a formula."""
    if isinstance(cell, int | float):
        return f"{cell:.15g}" if isinstance(cell, float) else cell
    # The CSV writer does not quote a lone carriage return, which would then start a row.
    return _BEFORE_FORMULA.sub(r"\g<0>'", re.sub(r"\r\n?", "\n", str(cell).strip()))


def _delimited(table: pd.DataFrame, separator: str = ",") -> bytes:
    return _convert(table, _delimited_cell).to_csv(index=False, sep=separator).encode()


def _plain(cell: Any) -> Any:
    """A finite number, a truth value or text: all that JSON and workbooks have in common."""
    return cell if isinstance(cell, int) or (isinstance(cell, float) and math.isfinite(cell)) else str(cell)


def _sheet_cell(cell: Any) -> Any:
    cell = _plain(cell)
    if isinstance(cell, int) and abs(cell) >= 10**_SHEET_DIGITS:
        return str(cell)
    return _NOT_IN_XML.sub("\ufffd", cell) if isinstance(cell, str) else cell


def _sheet(table: pd.DataFrame) -> pd.DataFrame:
    if len(table) >= _SHEET_ROWS:
        raise ValueError(f"a workbook holds {_SHEET_ROWS - 1:,} rows, not {len(table):,}; write .csv or .parquet")
    return _convert(table, _sheet_cell)


def _xlsx(table: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def text(value: str) -> Any:
        if len(value) > _CELL_CHARACTERS:
            warnings.warn(f"text was cut to the {_CELL_CHARACTERS:,} characters that .xlsx holds", stacklevel=1)
        cell = WriteOnlyCell(sheet, re.sub("_(?=x[0-9a-fA-F]{4}_)", "_x005F_", value))  # Excel reads _x0041_ as A.
        cell.data_type = "s"  # openpyxl takes `=1+1` for a formula and `#N/A` for an error.
        return cell

    table, book = _sheet(table), Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in (table.columns, *table.to_numpy()):
        sheet.append([text(cell) if isinstance(cell, str) else cell for cell in row])
    book.save(content := io.BytesIO())
    return content.getvalue()


def _ods(table: pd.DataFrame) -> bytes:
    _sheet(table).to_excel(content := io.BytesIO(), index=False, engine="odf")
    return content.getvalue()


def _json_lines(table: pd.DataFrame) -> bytes:
    table = _convert(table, _plain)
    rows = (dict(zip(table.columns, row, strict=True)) for row in table.to_numpy())
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def _parquet(table: pd.DataFrame) -> bytes:
    """A column has one type in Parquet, so one whose cells fit no single type is written as text."""
    import pyarrow

    table = table.rename(columns=str)
    for name in table.columns:
        try:
            pyarrow.array(table[name])
        except (pyarrow.ArrowException, OverflowError):
            table[name] = _cells(table[name], str)
    return table.to_parquet(index=False)


_FORMATS: dict[str, Callable[[pd.DataFrame], bytes]] = {
    ".csv": _delimited,
    ".tsv": partial(_delimited, separator="\t"),
    ".csv.gz": lambda table: gzip.compress(_delimited(table), mtime=0),
    ".xlsx": _xlsx,
    ".ods": _ods,
    ".parquet": _parquet,
    ".jsonl": _json_lines,
    ".txt": _delimited,
    "": _delimited,
}


def _suffix(out: Path, known: Iterable[str]) -> str:
    suffix = ("".join(out.suffixes[-2:]) if out.suffix.lower() == ".gz" else out.suffix).lower()
    if suffix not in known:
        raise ValueError(f"cannot write {out}: its name must end in one of {' '.join(known).strip()}")
    return suffix


def check_destination(out: Path | None, inputs: Iterable[Path | None], *, picture: bool = False) -> None:
    """Check, before any work is done, that a result can be written to `out` and that nothing would be lost.

    Args:
        out: The file to write, or None for stdout.
        inputs: The files and folders that the command reads.
        picture: Whether `out` is for a contact sheet, not a table.

    Raises:
        ValueError: If `out` is an input or lies in one, exists but is no regular file, cannot be written, or has a
            suffix that names none of the formats.
    """
    if out is None:
        return
    check_replaceable(out)
    place = Path(os.path.realpath(out))
    if not place.parent.is_dir():
        raise ValueError(f"cannot write {out}: it must name a file in a folder that exists")
    for path in filter(None, inputs):
        if (out.exists() and path.exists() and out.samefile(path)) or place.is_relative_to(os.path.realpath(path)):
            raise ValueError(f"{out} would change the input {path}, which is never written to; choose another place")
    _suffix(out, SHEET_SUFFIXES if picture else _FORMATS)
    try:
        tempfile.TemporaryFile(dir=place.parent).close()
        if place.exists():
            place.open("r+b").close()
    except OSError as error:
        raise ValueError(f"cannot write {out}: {error.strerror}") from None


def write_table(table: pd.DataFrame, out: Path | None) -> None:
    """Write a table without its index. No cell becomes a formula, and integers keep all their digits.

    Args:
        table: The result.
        out: The file, whose suffix names the format; or None for CSV on stdout. Text is in UTF-8.

    Raises:
        ValueError: If the suffix names no format, the format cannot hold the table, or `out` is no regular file.
    """
    if out is None:
        sys.stdout.buffer.write(_delimited(table))
        return
    content = _FORMATS[_suffix(out, _FORMATS)](table)
    with replacing(out) as unfinished:
        unfinished.write_bytes(content)
