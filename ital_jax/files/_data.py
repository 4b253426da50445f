"""A pool, a target or rows to predict, from whichever kind of file holds them."""

import unicodedata
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ital_jax.files import _arrays, _records
from ital_jax.files._images import Pictures, read_pictures
from ital_jax.files._labels import read_labels
from ital_jax.files._tables import Dialect, read_cells
from ital_jax.learner import Entry
from ital_jax.tables import Schema, by_folded_name, folded, listed, tidy

_WHO_COLUMNS = ("who", "annotator", "rater", "reviewer", "labeller", "labeler", "user")
_FILE_COLUMNS = ("file", "filename", "file name", "file_name", "image", "path")


class Data(NamedTuple):
    """The examples in a file.

    Attributes:
        points: What the learner is given: a DataFrame or an array.
        cells: What the user knows the rows by: a table's own cells by line, or the names of pictures under `file`.
        notes: What the user should know about how the file was read.
        schema: The pool's schema, if it is a table.
        pictures: The pictures, if it is a folder of them.
    """

    points: Any
    cells: pd.DataFrame
    notes: list[str]
    schema: Schema | None = None
    pictures: Pictures | None = None

    @property
    def ids(self) -> list[str]:
        """The columns of `cells` that name the rows."""
        if self.schema is None:
            return list(self.cells)
        names = {folded(column.name) for column in self.schema.columns if column.kind == "id"}
        return [name for name in self.cells if folded(name) in names]


def is_table(path: Path) -> bool:
    """Whether `path` holds a table, and not an array or pictures."""
    return bool(_records.parquet_parts(path)) if path.is_dir() else path.suffix.lower() not in _arrays.SUFFIXES


def read_data(
    path: Path, dialect: Dialect, array: str | None, like: Data | None = None, picture_model: str | None = None
) -> Data:
    """A folder of pictures, an array, or a table that is read by the schema of the pool `like`."""
    if not is_table(path) and path.is_dir():
        pictures = read_pictures(path, like.pictures if like else None, picture_model)
        return Data(pictures.features, pd.DataFrame({"file": pictures.names}), pictures.notes, pictures=pictures)
    if not is_table(path):
        points = _arrays.read_array(path, array)
        return Data(points, pd.DataFrame(index=range(len(points) if points.ndim else 0)), [])
    if like is None or like.schema is None:
        raise ValueError(f"{path} is a table, but the pool is not; give data of the pool's kind")
    notes: list[str] = []
    cells = _rows(path, read_cells(path, dialect, list(like.cells), notes))
    return Data(cells, cells, notes + like.schema.check(cells, str(path)), like.schema)


def read_pool(
    path: Path,
    label: str = "label",
    labels: Path | None = None,
    dialect: Dialect | None = None,
    *,
    array: str | None = None,
    kinds: Mapping[str, str] | None = None,
    folders: bool = False,
    text_model: str | None = None,
    picture_model: str | None = None,
    needs_column: bool = True,
) -> tuple[Data, list[Entry]]:
    """The pool, and the answers in the user's files.

    Args:
        path: A table, which holds its own labels; an array; or a folder of pictures.
        label: The name of the column of labels.
        labels: For an array or pictures, a table of labels by `row` or by `file`.
        dialect: What the user has said about their tables.
        array: The name of the array in a `.npz` file.
        kinds: Overrules the kinds of columns. The labels' kind may be "number", "set" or "category".
        folders: Whether a picture's folder is its label.
        text_model: The encoder of a table's text, as `Schema.infer` takes it.
        picture_model: The network for a folder of pictures, from `features.PICTURE_MODELS`.
        needs_column: Whether a table without the column `label` is refused, or has no labels yet.
    """
    dialect = dialect or Dialect()
    label_kind = next((kind for name, kind in (kinds or {}).items() if folded(name) == folded(label)), None)
    kinds = {name: kind for name, kind in (kinds or {}).items() if folded(name) != folded(label)}
    if folders and (is_table(path) or not path.is_dir()):
        raise ValueError("--folder-labels is for a folder of pictures")
    if picture_model and (is_table(path) or not path.is_dir()):
        raise ValueError("--picture-model is for a folder of pictures")
    if text_model and not is_table(path):
        raise ValueError("--text-model is for a table")
    if not is_table(path):
        data = read_data(path, dialect, array, picture_model=picture_model)
        in_folders = _folder_labels(path, data, label_kind, folders, hint=labels is None) if data.pictures else {}
        entries = []
        if labels:
            cells = read_cells(labels, dialect, [label], data.notes)
            column = _label_column(labels, cells, label)
            by_line = read_labels(labels, column, label_kind, dialect.decimal, data.notes)
            entries = _match(labels, cells.drop(columns=column.name), by_line, data, path)
        listed_rows = {entry.row for entry in entries}
        entries += [Entry(row, answer) for row, answer in in_folders.items() if row not in listed_rows]
        return data, sorted(entries, key=lambda entry: entry.row)
    if labels:
        raise ValueError(f"--labels is for arrays and pictures; {path} holds its own labels, in the column --label")
    notes: list[str] = []
    cells = read_cells(path, dialect, [label], notes)
    if not needs_column and folded(label) not in map(folded, cells):
        notes.append(
            f"{path} has no column {label!r}, so it holds no labels. If it does, name their column with --label."
        )
        cells = cells.assign(**{label: None})
    column = _label_column(path, cells, label)
    points = _rows(path, cells).drop(columns=column.name)
    schema = Schema.infer(
        points, kinds, decimal=dialect.decimal, dates=dialect.dates, text_model=text_model, what=str(path)
    )
    commas = any(column.numbers.decimal == "," for column in schema.columns)
    by_line = read_labels(path, column, label_kind, dialect.decimal or ("," if commas else None), notes)
    answers = dict(zip(cells.index.get_indexer(list(by_line)).tolist(), by_line.values(), strict=True))
    schema = schema.without_leaks(answers)
    return Data(points, cells, notes + str(schema).splitlines(), schema), [*map(Entry, answers, answers.values())]


def _rows(path: Path, cells: pd.DataFrame) -> pd.DataFrame:
    if cells.empty:
        raise ValueError(f"{path} has no rows below its header")
    return cells


def _label_column(path: Path, cells: pd.DataFrame, label: str) -> pd.Series:
    columns = by_folded_name(cells, str(path))
    if folded(label) not in columns:
        raise ValueError(
            f"{path} has no column {label!r}; its columns are {listed(cells, 30)}. "
            "Name the labels' column with --label, or add an empty one"
        )
    return columns[folded(label)]


def _folder_labels(path: Path, data: Data, kind: str | None, wanted: bool, hint: bool) -> dict[int, Hashable]:
    """The name of the folder that each picture is in. Pictures in no folder, or in `unlabelled`, have no label."""
    folders = data.cells["file"].str.extract("^([^/]+)/")[0].rename("folder")
    folders = folders.mask(folders.str.fullmatch("unlabell?ed", case=False))
    if hint and not wanted and folders.nunique() > 1:
        data.notes.append(f"If the folders {listed(folders.dropna().unique(), 3)} are classes, give --folder-labels.")
    return read_labels(path, folders, kind or "category", None, data.notes) if wanted else {}


def _match(path: Path, cells: pd.DataFrame, by_line: dict[int, Hashable], data: Data, pool: Path) -> list[Entry]:
    """The answers in a table that names pictures in `file`, or rows of an array in `row`. It may name annotators."""

    def name_key(name: Any) -> str:
        return unicodedata.normalize("NFC", tidy(name)).replace("\\", "/").removeprefix("./")

    columns, headers = by_folded_name(cells, str(path)), _FILE_COLUMNS if data.pictures else ("row",)
    names = next((columns[header] for header in headers if header in columns), None)
    if names is None:
        raise ValueError(f"{path} has no column {headers[0]!r}; its columns are {listed(cells, 30)}")
    rows = {name_key(name): row for row, name in enumerate(data.cells["file"] if data.pictures else data.cells.index)}
    people = next((columns[header] for header in _WHO_COLUMNS if header in columns), None)
    entries: dict[tuple, Entry] = {}
    for line, answer in by_line.items():
        name = name_key(names[line])
        if name not in rows and data.pictures and (pool / name).is_file():
            data.notes.append(f"The label on line {line} of {path} is not used, as {name} cannot be read.")
        elif name not in rows:
            raise ValueError(f"line {line} of {path}: the pool has no {headers[0]} {name!r}")
        else:
            entry = Entry(rows[name], answer, None if people is None else tidy(people[line]) or None)
            if entries.setdefault((entry.row, entry.who), entry) != entry:  # A second opinion, whose is not said.
                entries[entry.row, line] = entry._replace(who=f"{entry.who or 'someone'} on line {line}")
    return list(entries.values())
