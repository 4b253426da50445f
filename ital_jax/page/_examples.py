"""A row of the pool as a person sees it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ital_jax import files
from ital_jax.tables import folded, tidy

_MOST_FIELDS = 200
_SUMMARY = 140  # characters


class Examples:
    """The pool's rows as texts, fields and pictures. The column of labels and columns of vectors are left out."""

    def __init__(self, pool: Path, data: files.Data) -> None:
        self._pool, self._data = pool, data
        kinds = {folded(name): kind for name, kind in data.schema.kinds.items()} if data.schema else {}
        self._columns = [
            (str(name), kinds[folded(name)], cells.array)
            for name, cells in data.cells.items()
            if kinds.get(folded(name), "vector") != "vector"
        ]

    def can_show(self, row: int) -> bool:
        """Whether the row is still there. A picture may have been moved since the pool was read."""
        return self._data.pictures is None or (self._pool / self._data.pictures.names[row]).is_file()

    def describe(self, row: int, leading: Sequence[str] = ()) -> dict[str, Any]:
        """The row's texts, and its other fields: the `leading` columns first, and those that are no features last."""
        first, texts, fields = set(map(folded, leading)), [], []
        for name, kind, cells in self._columns:
            if kind == "text":
                texts.append({"name": name, "value": _text(cells[row])})
            else:
                rank = (
                    "leading" if first and folded(name) in first else "unused" if kind in ("id", "unused") else "plain"
                )
                fields.append((name, cells, rank))
        fields.sort(key=lambda field: ("leading", "plain", "unused").index(field[2]))
        return {
            "row": row,
            "place": self._place(row),
            "picture": self._data.pictures is not None,
            "texts": texts,
            "fields": [
                {"name": n, "value": _text(cells[row]), "rank": rank} for n, cells, rank in fields[:_MOST_FIELDS]
            ],
            "more": max(len(fields) - _MOST_FIELDS, 0),
        }

    def summary(self, row: int) -> dict[str, Any]:
        """The row in one line."""
        columns = sorted(self._columns, key=lambda column: column[1] != "text")[:8]
        line = " · ".join(filter(None, (tidy(cells[row]) for _, _, cells in columns)))
        return {"row": row, "place": self._place(row), "summary": line[:_SUMMARY]}

    def picture(self, row: int) -> bytes:
        """The row's picture as a JPEG, or a `LookupError` if it has none that can be read."""
        pictures = self._data.pictures
        if pictures is None or not 0 <= row < len(pictures.names):
            raise LookupError(row)
        try:
            return files.preview(self._pool / pictures.names[row], pictures.scale)
        except Exception as error:  # Each format's decoder has errors of its own.
            raise LookupError(row) from error

    def _place(self, row: int) -> str:
        if self._data.pictures:
            return self._data.pictures.names[row]
        index = self._data.cells.index
        return f"Line {index[row]}" if index.name == "line" else f"Row {row}"


def _text(cell: Any) -> str:
    """A cell with its line breaks kept, and without the noise in a float's last digits."""
    if isinstance(cell, float) and cell == cell:
        return f"{cell:.15g}"
    return cell.strip() if isinstance(cell, str) else tidy(cell)
