"""Each format of table reads back as it was written, and no row is lost."""

import datetime
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from numpy.testing import assert_allclose

from ital_jax import IRRELEVANT, features, files
from ital_jax.files import _delimited


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    monkeypatch.setattr(features, "choose_text_model", lambda texts: "none")


def random_table(seed):
    random = np.random.default_rng(seed)
    rows = random.integers(25, 60)
    words = ["café", "naïve", "a,b", "x;y", 'say "so"', "€5", "=1+1", "over\nthere", "plain", "words"]
    makers = {
        "number": lambda: (random.normal(size=rows) * 10.0 ** random.integers(4)).round(2),
        "date": lambda: (pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(999, size=rows), "D")).date,
        "category": lambda: random.choice(["Île", "north", "far south"], rows),
        "text": lambda: [" ".join(random.choice(words, 7)) for _ in range(rows)],
        "vector": lambda: random.normal(size=(rows, 3)).round(3).tolist(),
    }
    kinds = {f"column {i}": kind for i, kind in enumerate(random.choice(list(makers), random.integers(1, 7)))}
    table = pd.DataFrame({name: makers[kind]() for name, kind in kinds.items()}, dtype=object)
    table = table.mask(random.random(table.shape) < 0.1, None)
    table["id"] = [str(2**62 + 7 * row) for row in range(rows)]
    table["label"] = [random.choice(["cat", "dog"]) if random.random() < 0.3 else None for _ in range(rows)]
    return table[random.permutation(table.columns)], kinds | {"id": "id"}


def write_xls(table, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for row, cells in enumerate([table.columns, *table.to_numpy()]):
        for column, cell in enumerate(cells):
            style = xlwt.easyxf(num_format_str="yyyy-mm-dd" if isinstance(cell, datetime.date) else "General")
            sheet.write(row, column, str(cell) if isinstance(cell, list) else cell, style)
    book.save(path)


def write_parts(table, path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for part, start in enumerate(range(0, len(table), 20)):
        table[start : start + 20].to_parquet(path / f"part-{part}.parquet", index=False)


def as_text(table):
    """No spreadsheet program would store a text that starts with = as a formula, but pandas does."""
    return table.map(lambda cell: " " + cell if isinstance(cell, str) and cell.startswith("=") else cell)


WRITERS = {
    "a.csv": lambda table, path: table.to_csv(path, index=False),
    "a.csv.gz": lambda table, path: table.to_csv(path, index=False),
    "german.csv": lambda t, path: t.infer_objects().to_csv(path, index=False, sep=";", decimal=",", encoding="cp1252"),
    "r.csv": lambda table, path: table.to_csv(path, index=False, na_rep="NA", quoting=2),
    "unicode.txt": lambda table, path: table.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "a.xlsx": lambda table, path: as_text(table).to_excel(path, index=False),
    "a.ods": lambda table, path: table.to_excel(path, index=False, engine="odf"),
    "a.xls": write_xls,
    "a.parquet": lambda table, path: table.to_parquet(path),
    "parts": write_parts,
    "a.jsonl": lambda t, path: path.write_text("\n".join(json.dumps(row, default=str) for row in t.to_dict("records"))),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", WRITERS)
def test_a_random_table_reads_back_with_the_same_rows_and_kinds(name, seed, tmp_path):
    table, kinds = random_table(seed)
    WRITERS[name](table, tmp_path / name)
    data, answers = files.read_pool(tmp_path / name)
    assert data.schema.kinds == kinds
    assert data.cells["id"].tolist() == table["id"].tolist()
    assert {row: label for row, label, _ in answers} == table["label"].dropna().to_dict()
    assert_allclose(data.schema.encode(data.points), data.schema.encode(table), atol=1e-4)


@pytest.mark.parametrize("last", ["ant,,,", "ice cream,,,", "Total,,,", "Note: a word,,,", "# tag,,,", "cat"])
def test_rows_with_few_cells_are_rows(last, tmp_path):
    (tmp_path / "a.csv").write_text("word,label,notes,who\nant,x,,\nbee,y,,\nant,,,\nbee,,,\n" + last)
    assert len(files.read_pool(tmp_path / "a.csv")[0].cells) == 5


def test_a_table_that_is_labelled_in_the_page_needs_no_column_for_it(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,5\n4,2\n")
    data, answers = files.read_pool(tmp_path / "a.csv", needs_column=False)
    assert (answers, list(data.schema.kinds)) == ([], ["x", "y"]) and "has no column 'label'" in data.notes[0]


def test_a_firm_called_total_is_a_row(tmp_path):
    (tmp_path / "a.csv").write_text("firm,staff,label\nShell,9,oil\nAldi,4,shop\nLidl,3,\nTotal,7,\n")
    assert len(files.read_pool(tmp_path / "a.csv")[0].cells) == 4


def test_whole_numbers_of_64_bits_keep_their_digits(tmp_path):
    table = pd.DataFrame({"id": pd.array([2**62 + 1, None, 2**62 + 3], "Int64"), "x": [1, 5, 2], "label": "a"})
    table.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps(row) for row in table.to_dict("records")))
    for name in ("a.parquet", "a.jsonl"):
        assert str(files.read_pool(tmp_path / name)[0].cells["id"].iloc[2]) == str(2**62 + 3)


def test_references_with_decisions(tmp_path):
    notes = ["N1  - ASReview_relevant\n", "N1  - ASReview_irrelevant\n", ""]
    text = "".join(f"TY  - JOUR\nTI  - On the sleep of nurses, part {i}\n{n}ER  - \n\n" for i, n in enumerate(notes))
    (tmp_path / "a.ris").write_text(text)
    data, answers = files.read_pool(tmp_path / "a.ris")
    assert (answers, data.cells.index.tolist()) == ([(0, "relevant", None), (1, IRRELEVANT, None)], [1, 6, 11])
    assert data.schema.kinds == {"type_of_reference": "category", "title": "text"}


@pytest.fixture
def book(tmp_path):
    """A workbook, and a function that saves and reads it."""
    book = openpyxl.Workbook()
    for row in [["site", "x", "label"], ["north", 1, "a"], [None, 5, "b"], [7, 2, None], ["south", 9, None]]:
        book.active.append(row)

    def read(**dialect):
        book.save(tmp_path / "a.xlsx")
        return files.read_pool(tmp_path / "a.xlsx", dialect=files.Dialect(**dialect))[0]

    return book, read


def test_a_merged_cell_holds_for_all_its_rows(book, tmp_path):
    book[0].active.merge_cells("A2:A3")
    assert book[1]().cells["site"].tolist() == ["north", "north", 7, "south"]
    table = pd.DataFrame({"site": ["north", "north", "south"], "x": [1, 5, 2], "label": "a"})
    table.set_index(["site", "x"]).to_excel(tmp_path / "a.ods", engine="odf")
    assert files.read_pool(tmp_path / "a.ods")[0].cells["site"].tolist() == table["site"].tolist()


@pytest.mark.parametrize(
    ("place", "value", "message"), [("B3", "=2+3", "formulas in column 'x'"), ("XFD1048576", " ", "reach XFD1048576")]
)
def test_workbooks_that_cannot_be_read_whole(book, place, value, message):
    book[0].active[place] = value
    with pytest.raises(ValueError, match=message):
        book[1]()


def test_sheets_are_named_and_a_hidden_one_is_not_the_default(book):
    workbook, read = book
    old = workbook.copy_worksheet(workbook.active)
    old.title, old.sheet_state = "old", "hidden"
    old.delete_rows(5)
    workbook.move_sheet(old, -1)
    workbook.create_sheet("readme", 0)["A1"] = "hello"
    assert len(read().cells) == 4 and "--sheet chooses among 'readme', 'Sheet', 'old' (hidden)" in read().notes[0]
    assert len(read(sheet="old").cells) == 3
    with pytest.raises(ValueError, match="no sheet 'new'"):
        read(sheet="new")


def test_the_limit_counts_unpacked_text(tmp_path, monkeypatch):
    monkeypatch.setattr(_delimited, "MOST_BYTES", 2**20)
    pd.DataFrame({"x": np.zeros(2**18), "label": "a"}).to_csv(tmp_path / "a.csv.gz")
    with pytest.raises(ValueError, match="limit of 1 MB"):
        files.read_pool(tmp_path / "a.csv.gz")


def test_near_duplicate_classes_are_pointed_out():
    doubts = files.describe_classes(["Adelie"] * 9 + ["Adelei", "irelevant", "?", "relevant", "grade 1", "grade 2"])[1:]
    assert [doubt.split("'")[1] for doubt in doubts] == ["Adelei", "irelevant", "?"]


@pytest.mark.parametrize("seed", range(12))
def test_large_files_are_parsed_as_small_ones_are(seed, monkeypatch):
    random = np.random.default_rng(seed)
    delimiter, end = random.choice(list(",;\t|")), random.choice(["\n", "\r\n", "\r"])
    cells = random.choice(["", "1.50", "007", "NA", "null", " a b ", "é", "#", "\\", "'"], (12, 3)).tolist()
    lines = [delimiter.join(row[: random.choice([0, 3, 3, 3 - seed % 2])]) for row in cells]
    text = end.join([delimiter.join("abc"), *lines, *[""] * (seed % 3)]).encode()
    small = _delimited.read_delimited(text, None, ["a"], [])
    monkeypatch.setattr(_delimited, "_LARGE", 0)
    if not seed % 2:  # All its lines are whole, so pandas must not be needed.
        monkeypatch.delattr(pd, "read_csv")
    pd.testing.assert_frame_equal(_delimited.read_delimited(text, None, ["a"], []), small)
