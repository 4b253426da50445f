"""Users' data as arrays, with the checks on values that the pure functions leave out."""

import math
import warnings
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ital_jax.features import Block, sparse_axes
from ital_jax.models import Given, Points
from ital_jax.tables import Schema

MOST_VALUES = 2**30  # 4 GB in float32
_DENSE_COLUMNS, _SPARSE_COMPONENTS = 1024, 128


class Inputs:
    """The pool and the target as they were when they were given, and the way from such data to numbers.

    Args:
        kinds: Overrules the kinds of a table's columns.
        schema: The table's schema, if it has been decided and shown already.
        text_model: The encoder of a table's text.
        given: Whether the model takes the user's own rows. The numbers then serve only to spread the first picks and to
            find copies, so they need no download, may lack values, and are not reported on.
    """

    def __init__(
        self,
        pool: Any,
        target: Any,
        kinds: Mapping[Any, str] | None,
        schema: Schema | None,
        text_model: str | None = None,
        given: bool = False,
    ) -> None:
        self.pool, self.target = (
            _snapshot("the pool", pool),
            None if target is None else _snapshot("the target", target),
        )
        self._whole_schema = self.schema = schema
        self._given, self._is_quiet = given, given or schema is not None
        if _is_table(self.pool) and schema is None:
            options: dict[str, Any] = (
                {"text_model": "none", "decimal": ".", "dates": "dmy"} if given else {"text_model": text_model}
            )
            self._whole_schema = self.schema = Schema.infer(_as_frame(self.pool), kinds, **options)
            _warn([] if given else [*self.schema.left_out(asked=False), *self.schema.notes])
        elif kinds and schema is None:
            raise ValueError("kinds= is for a DataFrame's columns")
        elif text_model:
            raise ValueError("text_model= is for texts or a DataFrame; with schema=, give it to Schema.infer")
        self._pool_numbers: Any = None if self.schema else self._convert("the pool", self.pool)
        if self.target is not None and not self.schema:
            self._convert("the target", self.target)

    def __len__(self) -> int:
        return self.pool.shape[0]

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.schema.blocks if self.schema else ()

    def check_target(self) -> None:
        """A table's target need not have the columns that turn out to be an annotator's notes."""
        if self.schema and self.target is not None:
            notes = self.schema.check(_as_frame(self.target), "the target", gaps_may_lack=True)
            _warn([] if self._is_quiet else notes)

    def drop_leaks(self, labelled: Collection[int]) -> bool:
        """Leave out the columns that only these rows have filled, and say whether the features have changed."""
        if self._whole_schema is None or self.schema is None or self._given:
            return False
        before, schema = self.schema, self._whole_schema.without_leaks(labelled)
        if schema.kinds != before.kinds:
            self.schema = schema
            _warn([line for line in schema.left_out(asked=False) if line not in before.left_out()])
        return self.schema is not before

    def points(self, what: str, data: Any) -> Points:
        """`data` as a finite array with one row for each point; or as it is, beside that array."""
        data = data if data is self.pool or data is self.target else _snapshot(what, data, copy=False)
        if self.schema and not self._is_quiet and data is not self.pool and data is not self.target:
            _warn(self.schema.check(_as_frame(data), what))
        numbers = self._pool_numbers if data is self.pool and not self.schema else self._convert(what, data)
        return Given(data, numbers) if self._given else numbers

    def _convert(self, what: str, data: Any) -> np.ndarray:
        if self.schema:
            return _check_points(what, self.schema.encode(_as_frame(data), what))
        if data.shape[1:] != self.pool.shape[1:]:
            raise ValueError(
                f"rows of {what} have the shape {data.shape[1:]}, but the pool's have {self.pool.shape[1:]}"
            )
        if sparse.issparse(self.pool) and self.pool.shape[1] > _DENSE_COLUMNS:
            return _check_points(what, self._reduce(data))
        data = data.toarray() if sparse.issparse(data) else data
        return _check_points(what, np.where(data == data, data, 0) if self._given else data)

    @cached_property
    def _reduce(self) -> Callable[[Any], np.ndarray]:
        if not np.isfinite((rows := sparse.csr_array(self.pool, dtype=np.float32)).data).all():
            raise ValueError("the pool has a NaN or infinite feature")
        basis = sparse_axes(rows, min(_SPARSE_COMPONENTS, rows.shape[0]))
        return lambda data: np.asarray(data @ basis, np.float32)


def _snapshot(what: str, data: Any, copy: bool = True) -> Any:
    """The data in a form that has rows, and that later changes to the user's object do not reach."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.copy(deep=False)  # pandas copies the values when either side writes to them.
    if isinstance(data, list | tuple) and data and isinstance(data[0], str):
        return pd.Series(data)
    is_sparse = sparse.issparse(data)
    data = data if is_sparse else np.asarray(data)
    columns = math.prod(data.shape[1:])
    held = (
        data.shape[0] * (_SPARSE_COMPONENTS if is_sparse and columns > _DENSE_COLUMNS else columns) if data.ndim else 1
    )
    if held > MOST_VALUES:
        raise ValueError(f"{what} has {held:,} values, and the limit is {MOST_VALUES:,}")
    if is_sparse:
        return data.tocsr(copy=copy)
    if data.ndim == 1 and data.dtype.kind in "UO":
        return pd.Series(data)
    return data.copy() if copy and data.flags.writeable else data


def _is_table(data: Any) -> bool:
    return isinstance(data, pd.DataFrame | pd.Series)


def _as_frame(data: Any) -> Any:
    """A list of texts is a table of one column."""
    return data.to_frame("text") if isinstance(data, pd.Series) else data


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=4)


def _check_points(what: str, x: Any) -> np.ndarray:
    points = np.asarray(x)
    if points.dtype.kind not in "biuf":
        raise ValueError(f"{what} must hold numbers, not {points.dtype}")
    if points.ndim < 2 or not points.size:
        raise ValueError(f"{what} must be shaped [rows, features, ...] and not be empty; got {points.shape}")
    if not np.isfinite([points.min(), points.max()]).all():
        row = np.argmin(np.isfinite(points).reshape(len(points), -1).all(1))
        raise ValueError(f"row {row} of {what} has a NaN or infinite feature")
    return points
