"""Keys by which rows are found again after a pool has been sorted, has grown, or was saved by another program."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ital_jax.files._data import Data
from ital_jax.tables import Column, as_text, by_folded_name, folded, read_values

Key = dict[str, Any]

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class TableKeys:
    """A row of a table or an array is known by a hash of its values, and failing that by its ID.

    Args:
        columns: The names and kinds of the columns that are hashed. By default they are the features and the IDs.
    """

    def __init__(self, data: Data, columns: dict[str, str] | None = None) -> None:
        self._data = data
        naming = [c for c in data.schema.columns if c.kind == "id" and not c.counts_rows] if data.schema else []
        usual = {column.name: column.kind for column in (*(data.schema.used if data.schema else ()), *naming)}
        self.columns = usual if columns is None else columns

    def key_of(self, row: int) -> Key:
        """`hash`; `copy`, which counts the equal rows above it; the like for the `rest` of its cells; and any `id`."""
        equal = self._with_hash(self._hashes[row])
        above = equal[equal < row]
        found: Key = {"hash": f"{self._hashes[row]:016x}", "copy": len(above)}
        if self._rest is not None:
            found["rest"] = [f"{self._rest[row]:016x}", int((self._rest[above] == self._rest[row]).sum())]
        return found | ({} if self._ids is None else {"id": self._ids[row]})

    def find(self, known: Key) -> int | None:
        """The row that has this key now."""
        equal = self._with_hash(np.uint64(int(known["hash"], 16)))
        if len(equal) and "rest" in known and self._rest is not None:
            same = equal[self._rest[equal] == np.uint64(int(known["rest"][0], 16))]
            if known["rest"][1] < len(same):
                return int(same[known["rest"][1]])
        if known["copy"] < len(equal):
            return int(equal[known["copy"]])
        return self._ids.get_loc(known["id"]) if self._ids is not None and known.get("id") in self._ids else None

    def _with_hash(self, value: np.uint64) -> np.ndarray:
        order, hashes = self._sorted
        return order[np.searchsorted(hashes, value) : np.searchsorted(hashes, value, "right")]

    @cached_property
    def _rest(self) -> np.ndarray | None:
        """A hash of the columns that `columns` leaves out, such as a running number. It tells equal rows apart."""
        if self._data.schema is None:
            return None
        others = by_folded_name(self._data.points, "the pool")
        names = sorted(others.keys() - set(map(folded, self.columns)))
        hashes = np.zeros(len(self._data.cells), np.uint64)
        for name in names:
            hashes = _mixed(hashes, _text_bits(others[name]), as_bits=True)
        return hashes if names else None

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self._hashes, kind="stable")
        return order, self._hashes[order]

    @cached_property
    def _ids(self) -> pd.Index | None:
        given = by_folded_name(self._data.cells, "the pool")
        names = [folded(name) for name, kind in self.columns.items() if kind == "id" and folded(name) in given]
        return next((ids for name in names if (ids := pd.Index(as_text(given[name]))).is_unique), None)

    @cached_property
    def _hashes(self) -> np.ndarray:
        data, hashes = self._data, np.zeros(len(self._data.cells), np.uint64)
        if data.schema is None:
            for start in range(0, len(hashes), 4096):
                hashes[start : start + 4096] = _mixed(hashes[start : start + 4096], data.points[start : start + 4096])
            return hashes
        given, now = (
            by_folded_name(data.cells, "the pool"),
            {folded(column.name): column for column in data.schema.columns},
        )
        for name, kind in sorted((folded(name), kind) for name, kind in self.columns.items()):
            if name in given and kind in ("number", "date", "vector"):
                column = now[name] if name in now and now[name].kind == kind else Column(name, kind, length=1)
                hashes = _mixed(hashes, read_values(column, given[name]))
            elif name in given:
                hashes = _mixed(hashes, _text_bits(given[name]), as_bits=True)
        return hashes


def _text_bits(cells: pd.Series) -> np.ndarray:
    """64 bits for each cell, whatever its case and spacing."""
    codes, distinct = pd.factorize(as_text(cells))
    digests = b"".join(hashlib.blake2b(folded(text).encode(), digest_size=8).digest() for text in distinct.tolist())
    return np.frombuffer(digests, "<u8")[codes]


def _mixed(hashes: np.ndarray, values: np.ndarray, as_bits: bool = False) -> np.ndarray:
    """The hashes with each row's values stirred in. Numbers count as float32, so their last digits do not matter."""
    values = values.reshape(len(values), -1)
    bits = values if as_bits else (np.nan_to_num(values, nan=-1e38).astype("<f4") + 0).view("<u4")
    for column in bits.T:
        hashes = (hashes ^ column) * _MULTIPLIER + np.uint64(1)
        hashes ^= hashes >> np.uint64(29)
    return hashes


class PictureKeys:
    """A picture is known by its bytes, wherever it is in the folder."""

    columns: dict[str, str] = {}

    def __init__(self, folder: Path, names: list[str]) -> None:
        self._folder, self._names, self._rows = folder, names, {name: row for row, name in enumerate(names)}

    def key_of(self, row: int) -> Key:
        """Its `file` name, its `size` and its `sha256`."""
        content = (self._folder / self._names[row]).read_bytes()
        return {"file": self._names[row], "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}

    def find(self, known: Key) -> int | None:
        """The row that has this picture now."""
        named = self._rows.get(known["file"])
        if named is not None and self.key_of(named)["sha256"] == known["sha256"]:
            return named
        same_size = np.flatnonzero(self._sizes == known["size"]).tolist()
        # Of several copies of a picture, it is the one that has kept its name.
        same_size.sort(key=lambda row: Path(self._names[row]).name != Path(known["file"]).name)
        return next((row for row in same_size if self.key_of(row)["sha256"] == known["sha256"]), None)

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.array([(self._folder / name).stat().st_size for name in self._names])
