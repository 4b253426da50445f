"""Text tables, such as CSV: their encoding, their delimiter, and their quotes."""

import csv
import gzip
import io
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd
from pyarrow import csv as arrow_csv

from ital_jax.files._limits import MOST_BYTES, check_cells
from ital_jax.tables import folded

_LARGE = 2**20  # bytes
_HEAD = 200  # records from which the delimiter is worked out


def read_text(path: Path, encoding: str | None, notes: list[str]) -> bytes:
    """The file's text in UTF-8. Unless `encoding` says otherwise, it is in one of the encodings that Excel exports."""
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise ValueError(
            f"it has more than the limit of {MOST_BYTES >> 20} MB of text; save it as Parquet, or split it"
        )
    if encoding:
        return content.decode(encoding).removeprefix("\ufeff").encode()
    match = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=0.5).best()
    if match is None:
        raise ValueError("it is not text in UTF-8, UTF-16 or cp1252; name its encoding, as in --encoding cp1251")
    if match.encoding == "cp1252":
        notes.append("It is read as cp1252. If its letters look wrong, give --encoding.")
    return str(match).encode()


def read_delimited(text: bytes, delimiter: str | None, wanted: Sequence[str], notes: list[str]) -> pd.DataFrame:
    """Every record as a row of strings, indexed by the line at which a spreadsheet shows it."""
    if not text.strip():
        raise ValueError("it is empty")
    head = text[: 2**20].decode(errors="ignore")
    delimiter = delimiter or max(",;\t|", key=lambda mark: _merit(_first_records(head, mark), set(map(folded, wanted))))
    delimiter = delimiter.replace("\\t", "\t")
    if len(delimiter) != 1:
        raise ValueError("--delimiter must be one character")
    width = max(map(len, _first_records(head, delimiter))) or 1
    check_cells(
        max(text.count(b"\n"), text.count(b"\r")) * width if b'"' not in text else text.count(delimiter.encode())
    )
    grid = _parse(text.replace(b"\0", b""), delimiter, width)
    grid.index += 1
    if b'"' in text:
        _check_quotes(grid, delimiter, notes)
    return grid


def _parse(text: bytes, delimiter: str, width: int) -> pd.DataFrame:
    """Arrow's parser is ten times as quick as pandas', but takes neither short lines nor a space before a quote."""
    if len(text) > _LARGE and b'"' not in text and delimiter != " ":
        with suppress(ValueError):
            names = [str(place) for place in range(width)]
            table = arrow_csv.read_csv(
                io.BytesIO(text),
                arrow_csv.ReadOptions(column_names=names),
                arrow_csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, "large_string"), check_utf8=False),
            )
            grid = table.to_pandas().set_axis(range(width), axis=1)
            return grid.apply(lambda cells: cells.str.lstrip(" ")) if b" " in text else grid
    try:
        options: dict[str, Any] = {"na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
        return pd.read_csv(io.BytesIO(text), sep=delimiter, names=range(width), dtype=str, **options)
    except pd.errors.ParserError as error:
        if opened := re.search(r"inside string starting at row (\d+)", str(error)):
            raise ValueError(f"a quote opens on line {int(opened[1]) + 1} and is never closed") from None
        raise


def _first_records(head: str, delimiter: str) -> list[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(head)))
    records = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
    return list(itertools.islice(records, _HEAD))


def _merit(records: list[list[str]], wanted: set[str]) -> tuple[int, int]:
    """The right delimiter sets the wanted names apart, and splits the most records into one number of cells."""
    split = [record for record in records if len(record) > 1]
    matches = (len(wanted.intersection(map(folded, record))) for record in split[: _HEAD // 4])
    return max(matches, default=0), max(Counter(map(len, split)).values(), default=0)


def _check_quotes(grid: pd.DataFrame, delimiter: str, notes: list[str]) -> None:
    """Two stray quotes make one cell of all the rows between them. Such a cell has a row's delimiters on each line."""
    cells = pd.concat([column[column.str.contains("[\r\n]")] for _, column in grid.items()]).sort_index()
    for line, cell in cells.items():
        lines, between = cell.splitlines(), grid.shape[1] - 1
        inner = [text.count(delimiter) for text in lines[1:-1] if text]
        ends = lines[0].count(delimiter) + lines[-1].count(delimiter)
        if not between or any(count != between for count in inner) or (not inner and ends != between):
            continue
        problem = f"a quote on line {line} joins {len(lines)} lines that look like rows into one cell"
        if cell.count(delimiter) >= 4 and len(cells) <= 1 + len(grid) // 20:
            raise ValueError(f"{problem}; remove the stray quotes, or if the cell is right, save the table as xlsx")
        notes.append(f"Check that this is meant: {problem}.")
        return
