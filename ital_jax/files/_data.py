"""A pool, a target or rows to predict, from whichever kind of file holds them."""

import unicodedata
from collections.abc import Collection, Hashable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ital_jax.features._tables import by_key, is_id, is_named_id, key, tidy
from ital_jax.files import _arrays, _images, _values
from ital_jax.files._layout import Dialect, read_cells

_SHOWN = 8  # columns by which a row is recognised


class Data(NamedTuple):
    """`points` are for the learner. `about` tells a person which row is which, and `ids` are its naming columns."""

    points: Any
    about: pd.DataFrame
    ids: list[str]


def read_data(path: Path, dialect: Dialect, array: str | None, like: Data | None = None) -> Data:
    """A folder of pictures, an array, or a table, of which only the columns of the pool `like` are converted."""
    if path.is_dir():
        names = _images.image_names(path)
        return Data(_images.image_features(path, names), pd.DataFrame({"file": names}), ["file"])
    if path.suffix.lower() in _arrays.SUFFIXES:
        points = _arrays.read_array(path, array)
        return Data(points, pd.DataFrame(index=range(len(points) if points.ndim else 0)), [])
    if like is None or not isinstance(like.points, pd.DataFrame):
        raise ValueError(f"{path} is a table, but the pool is not; give data of the pool's kind")
    cells, wanted = read_cells(path, dialect, like.points.columns), by_key(like.points, "the pool")
    return _table(path, cells, dialect, [name for name in cells if key(name) in wanted], like)


def _table(path: Path, cells: pd.DataFrame, dialect: Dialect, features: list[str], like: Data | None) -> Data:
    if cells.empty:
        raise ValueError(f"{path} has no rows below its header")
    known = set() if like is None else set(map(key, like.ids))
    # A column that is text in the pool stays text, and one that is named as an ID is never parsed.
    text = set() if like is None else {key(name) for name, column in like.points.items() if column.dtype.kind == "O"}
    parsed = [name for name in features if key(name) not in text and not is_named_id(name)]
    points = cells[features].assign(**_values.typed(path, cells[parsed], dialect.decimal))
    ids = [name for name in cells if key(name) in known] if like else [name for name in features if is_id(points[name])]
    about = cells[[*ids, *(name for name in features if name not in ids)][:_SHOWN]]
    taken = {
        name: f"{name} (file)"
        for name in about
        if key(name) in ("row", "line", "score", "prediction", "confidence", "relevant")
    }
    about = about.rename(columns=taken).reset_index(names="line")
    return Data(points, about, [taken.get(name, name) for name in ids[:_SHOWN]])


def _column(path: Path, cells: pd.DataFrame, name: str, remedy: str = "") -> pd.Series:
    columns = by_key(cells, str(path))
    if key(name) not in columns:
        raise ValueError(f"{path} has no column {name!r}; its columns are {', '.join(list(cells)[:30])}{remedy}")
    return columns[key(name)]


def read_pool(
    path: Path,
    label: str,
    labels: Path | None,
    dialect: Dialect,
    *,
    array: str | None,
    ignore: Collection[str],
    regression: bool,
) -> tuple[Data, dict[int, Hashable]]:
    """The pool and its answers by row. A table holds its own; pictures and arrays have theirs in the table `labels`."""
    is_table = not path.is_dir() and path.suffix.lower() not in _arrays.SUFFIXES
    if is_table and labels:
        raise ValueError(f"--labels is for arrays and pictures; {path} holds its own labels, in the column --label")
    source = path if is_table else labels
    if source is None:
        return read_data(path, dialect, array), {}
    cells = read_cells(source, dialect, [label])
    column = _column(source, cells, label, ". Name the labels' column with --label, or add an empty one")
    by_line = _values.labels(source, column, regression, dialect.decimal)
    if is_table:
        left_out = {column.name, *(_column(path, cells, name).name for name in ignore)}
        data = _table(path, cells, dialect, [name for name in cells if name not in left_out], None)
        return data, dict(zip(cells.index.get_indexer(list(by_line)).tolist(), by_line.values(), strict=True))
    data = read_data(path, dialect, array)
    return data, _match(source, cells.drop(columns=column.name), by_line, data)


def _match(path: Path, cells: pd.DataFrame, by_line: dict[int, Hashable], data: Data) -> dict[int, Hashable]:
    """The answers by row, from a table that names pictures in `file`, or rows of an array in `row`."""

    def name_key(name: Any) -> str:
        return unicodedata.normalize("NFC", tidy(name)).replace("\\", "/").removeprefix("./")

    keys, kind = by_key(cells, str(path)), "file" if data.ids else "row"
    names = (
        next(
            (keys[name] for name in ("file", "filename", "file name", "file_name", "image", "path") if name in keys),
            None,
        )
        if data.ids
        else None
    )
    names = _column(path, cells, kind) if names is None else names
    rows = pd.Index(map(name_key, data.about["file"] if data.ids else data.about.index.astype(str)))
    answers: dict[int, Hashable] = {}
    for (line, answer), row in zip(
        by_line.items(), rows.get_indexer([name_key(names[line]) for line in by_line]).tolist(), strict=True
    ):
        if row < 0:
            raise ValueError(f"line {line} of {path}: the pool has no {kind} {tidy(names[line])!r}")
        if answers.setdefault(row, answer) != answer:
            raise ValueError(
                f"line {line} of {path}: {kind} {tidy(names[line])!r} already has the label {answers[row]!r}"
            )
    return dict(sorted(answers.items()))
