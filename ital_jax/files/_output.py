"""Results as CSV in which users' text stays text."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from ital_jax._storage import replacing

_NUMBER = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?%?")


def check_destination(out: Path | None, inputs: Iterable[Path | None]) -> None:
    """Refuse to write over an input, or into a folder that is one."""
    if out is None:
        return
    if not out.resolve().parent.is_dir() or out.is_dir():
        raise ValueError(f"cannot write {out}: it must name a file in a folder that exists")
    for path in filter(None, inputs):
        if (out.exists() and path.exists() and out.samefile(path)) or out.resolve().is_relative_to(path.resolve()):
            raise ValueError(f"{out} would change the input {path}, which is never written to; choose another place")


def _inert(cell: Any) -> Any:
    """A quote before whatever a spreadsheet would take for a formula."""
    if not isinstance(cell, str):
        return cell
    cell = cell.strip()
    return "'" + cell if cell.startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell) else cell


def write_csv(table: pd.DataFrame, out: Path | None) -> None:
    """To `out`, or to stdout, in UTF-8."""
    table = table.assign(
        **{name: cells.astype(object).map(_inert) for name, cells in table.items() if cells.dtype.kind == "O"}
    )
    content = table.rename(columns=_inert).to_csv(index=False, float_format="%.15g").encode()
    if out is None:
        sys.stdout.buffer.write(content)
    else:
        with replacing(out) as partial:
            partial.write_bytes(content)
