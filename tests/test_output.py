"""Written tables, read back by other parsers than those that wrote them."""

import csv
import gzip
import io
import json
import os
import zipfile

import pandas as pd
import pyarrow.parquet
import pytest

from ital_jax._storage import replacing
from ital_jax.files._output import check_destination, write_table

TRIGGERS = tuple("=+-@＝＋－＠")
FORMULAS = [
    f"{before}{sign}SUM(1)"
    for before in ["", " ", "\t", "\r", "\n", "x;", "x,", "x\t", "x\r", "x\r\n", 'x";"', "x; ", "-1;"]
    for sign in TRIGGERS
]
SUFFIXES = ["", ".txt", ".CSV", ".tsv", ".csv.gz", ".xlsx", ".ods", ".parquet", ".jsonl"]


def read(path):
    if path.suffix in (".xlsx", ".ods"):
        return pd.read_excel(path, header=None, dtype=object, na_filter=False, engine="calamine").to_numpy().tolist()
    if path.suffix in (".parquet", ".jsonl"):
        is_json = path.suffix == ".jsonl"
        rows = list(map(json.loads, path.read_bytes().splitlines())) if is_json else None
        rows = rows or pyarrow.parquet.read_table(path).to_pylist()
        return [list(rows[0]), *(list(row.values()) for row in rows)]
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return list(csv.reader(io.StringIO(content.decode(), newline=""), delimiter="\t" if path.suffix == ".tsv" else ","))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_values_and_long_ids_come_back(tmp_path, suffix):
    columns = {
        "signed": pd.array([2**63 - 1, None, -(2**53) - 1], "Int64"),
        "unsigned": pd.array([2**64 - 1, 2**63 + 1, 2**53 + 1], "UInt64"),
        "boxed": pd.Series([2**63 - 1, None, 2**53 + 1], dtype=object),
        "mixed": ["a", 2**53 + 1, 0.5],
        "text": ["007", '猫, "x"', "51.5, -0.12"],
        "class": pd.Categorical(["-1", "#N/A", "_x0041_"]),
        "score": [0.25, None, -1.5],
    }
    write_table(pd.DataFrame(columns).set_axis([7, 7, 3]), path := tmp_path / f"out{suffix}")
    header, *rows = read(path)
    assert header == list(columns)
    for found, column in zip(zip(*rows, strict=True), columns.values(), strict=True):
        assert ["" if cell is None else str(cell) for cell in found] == ["" if pd.isna(c) else str(c) for c in column]


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
@pytest.mark.parametrize("separator", ",;\t")
def test_no_separator_that_a_spreadsheet_uses_finds_a_formula(tmp_path, suffix, separator):
    write_table(pd.DataFrame({"=a": FORMULAS, "x;=b": FORMULAS}), path := tmp_path / f"out{suffix}")
    with path.open(newline="", encoding="utf-8") as file:
        cells = [cell.strip() for row in csv.reader(file, delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.startswith(TRIGGERS)]
    assert len(read(path)) == 1 + len(FORMULAS)


@pytest.mark.parametrize("suffix", [".xlsx", ".ods", ".parquet", ".jsonl"])
def test_typed_formats_hold_formulas_as_text(tmp_path, suffix):
    texts, is_book = ["=1+1", "x;=1+1", "＠a", "a\0\x1bb"], suffix in (".xlsx", ".ods")
    write_table(pd.DataFrame({"=h": texts}), path := tmp_path / f"out{suffix}")
    assert [cell for (cell,) in read(path)] == ["=h", *texts[:3], "a\ufffd\ufffdb" if is_book else texts[3]]
    if is_book:
        with zipfile.ZipFile(path) as book:
            sheet = book.read("content.xml" if suffix == ".ods" else "xl/worksheets/sheet1.xml")
        assert b"<f>" not in sheet and b"formula=" not in sheet


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_table_without_rows_is_written(tmp_path, suffix):
    write_table(pd.DataFrame({"row": [], "name": []}), path := tmp_path / f"out{suffix}")
    assert path.read_bytes() == b"" if suffix == ".jsonl" else path.stat().st_size > 0


def test_stdout_is_csv(capfdbinary):
    write_table(pd.DataFrame({"a": ["=1", "é"], "b": [0.1 + 0.2, 2.0]}), None)
    assert capfdbinary.readouterr().out.decode().splitlines() == ["a,b", "'=1,0.3", "é,2"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing/out.csv", "folder that exists"),
        ("out.xls", "must end in"),
        ("out.png", "must end in"),
        ("out.tsv.gz", "must end in"),
        ("pictures", "not a regular file"),
        ("pipe", "not a regular file"),
        ("to_pipe.csv", "not a regular file"),
        ("loop.csv", "not a regular file"),
        ("to_pool.csv", "would change the input"),
        ("pictures/out.csv", "would change the input"),
    ],
)
def test_a_bad_destination_is_refused(tmp_path, name, cause):
    (tmp_path / "pictures").mkdir()
    (tmp_path / "pool.csv").touch()
    os.mkfifo(tmp_path / "pipe")
    for link, place in {"to_pipe.csv": "pipe", "loop.csv": "loop.csv", "to_pool.csv": "pool.csv"}.items():
        (tmp_path / link).symlink_to(place)
    with pytest.raises(ValueError, match=cause):
        check_destination(tmp_path / name, [tmp_path / "pool.csv", None, tmp_path / "pictures"])


def test_a_contact_sheet_needs_a_pictures_suffix(tmp_path):
    check_destination(tmp_path / "picks.JPG", [], picture=True)
    assert not os.listdir(tmp_path)
    with pytest.raises(ValueError, match=r"\.png"):
        check_destination(tmp_path / "picks.csv", [], picture=True)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_a_read_only_folder_is_refused(tmp_path):
    (tmp_path / "locked").mkdir(0o500)
    with pytest.raises(ValueError, match="Permission denied"):
        check_destination(tmp_path / "locked" / "out.csv", [])


def test_no_writer_replaces_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="not a regular file"), replacing(tmp_path / "pipe") as partial:
        partial.touch()
    assert (tmp_path / "pipe").is_fifo()
