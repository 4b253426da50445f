"""Workbooks: xlsx, xls and ods."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ital_jax.files._limits import MOST_BYTES, MOST_SHEET_CELLS, check_cells

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

Span = tuple[tuple[int, int], tuple[int, int]]  # the first and the last cell of a range, as (row, column) from 0

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')
_UNCALCULATED = re.compile(rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def sheet_names(path: Path) -> tuple[list[str], list[str]]:
    """The names of the visible sheets, and of the hidden ones."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist() if part.filename.endswith(".xml")) > MOST_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MOST_BYTES >> 20} MB; save it as CSV")
    with CalamineWorkbook.from_path(path) as workbook:
        sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    return visible, [sheet.name for sheet in sheets if sheet.name not in visible]


def read_sheet(path: Path, name: str) -> tuple[pd.DataFrame, list[tuple[int, int]]]:
    """A sheet's cells, indexed by line, and the (line, column) of each formula whose value was never stored.

    A merged cell holds for all its rows.
    """
    suffix = path.suffix.lower()
    uncalculated = _inspect(path, name) if suffix in (".xlsx", ".xlsm") else []
    with CalamineWorkbook.from_path(path) as workbook:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=suffix != ".ods")
        check_cells((sheet.total_height + 1) * (sheet.total_width + 1), MOST_SHEET_CELLS, "save it as CSV")
        grid = pd.DataFrame(sheet.to_python(skip_empty_area=False), dtype=object)
        merged = list(_ods_spans(path, name)) if suffix == ".ods" else sheet.merged_cell_ranges
    for (top, left), (bottom, _) in merged:
        if top < grid.shape[0] and left < grid.shape[1]:
            grid.iloc[top : bottom + 1, left] = grid.iat[top, left]
    grid.index += 1
    return grid, uncalculated


def _inspect(path: Path, name: str) -> list[tuple[int, int]]:
    """Two things that calamine does not tell: whether it would run out of memory, and which formulas have no value."""
    from openpyxl.utils import column_index_from_string, coordinate_to_tuple

    with zipfile.ZipFile(path) as archive:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        link = next(value for s in sheets if s.get("name") == name for key, value in s.items() if key.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        part = next(PurePosixPath("/xl", item.attrib["Target"]) for item in links if item.get("Id") == link)
        xml = archive.read(str(part)[1:])
    letters, last_row = {b"A"}, 1
    for cell in _FILLED_CELL.finditer(xml):
        letters.add(cell[1])
        last_row = max(last_row, int(cell[2]))
    last = max(letters, key=lambda text: (len(text), text)).decode()
    remedy = f"its cells reach {last}{last_row}, so clear stray ones outside the table, or save it as CSV"
    check_cells(last_row * column_index_from_string(last), MOST_SHEET_CELLS, remedy)
    places = (coordinate_to_tuple(cell.decode()) for cell in _UNCALCULATED.findall(xml))
    return [(line, column - 1) for line, column in places]


def _ods_spans(path: Path, name: str) -> Iterator[Span]:
    """The merged cells of an OpenDocument sheet, which calamine does not report."""
    with zipfile.ZipFile(path) as archive:
        xml = archive.read("content.xml")
    sheets = ElementTree.fromstring(xml).iter(f"{_TABLE}table") if b"number-rows-spanned" in xml else ()
    top = 0
    for row in (
        row for sheet in sheets if sheet.get(f"{_TABLE}name") == name for row in sheet.iter(f"{_TABLE}table-row")
    ):
        left = 0
        for cell in row:
            if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                yield (top, left), (top + height - 1, left)
            left += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        top += int(row.get(f"{_TABLE}number-rows-repeated", 1))
