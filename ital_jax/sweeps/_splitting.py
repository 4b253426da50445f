"""A user's labelled rows, and their division into a pool and test rows."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from ital_jax._eager import take_rows
from ital_jax.learner import IRRELEVANT, SKIP, as_list
from ital_jax.tables import Schema, by_folded_name, folded

_TEST_SHARE, _MOST_TEST_ROWS, _FEWEST_ROWS = 0.3, 1500, 20


class Split(NamedTuple):
    """What one seed's learners get. `schema` is that of a table's pool, and knows nothing of the test rows."""

    pool: Any
    answers: list
    target: Any
    x_test: Any
    y_test: list
    schema: Schema | None


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows whose labels are known, for a back-test.

    Attributes:
        points: A DataFrame without the labels, or an array.
        answers: By row number, a label or `IRRELEVANT`. Rows that have none, or have `SKIP`, are left out.
        target: Unlabelled examples of the data that matters.
        task: As in `Learner`.
        find: As in `Learner`. A search is measured on its pool, so no rows are held out.
        schema: A table's schema, if you have one already.
        reading: Arguments of `Schema.infer`.

    Raises:
        ValueError: If there are too few labels, or none is of the class to find.
    """

    points: Any
    answers: Mapping[int, Hashable]
    target: Any = None
    task: str = "classification"
    find: Hashable | None = None
    schema: Schema | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.find is not None and self.find not in self.answers.values():
            raise ValueError(f"no row has the label {self.find!r} that is to be found")
        if (count := len(set(self._copies[self._can_test]))) < _FEWEST_ROWS:
            raise ValueError(f"a back-test needs {_FEWEST_ROWS} different rows with a label, and there are {count}")
        if len({self.answers[row] for row in self.rows[self._can_test].tolist()}) < 2:
            raise ValueError("a back-test needs labels that differ, and all are the same")

    @classmethod
    def from_table(cls, table: pd.DataFrame, label: Hashable, **options: Any) -> "Labelled":
        """The rows of a table that holds its labels in the column `label`. `options` are the other attributes."""
        if label not in table.columns:
            raise ValueError(f"label= must name one of the columns {', '.join(map(str, table.columns))}, not {label!r}")
        rows = np.flatnonzero(table[label].notna())
        answers = dict(zip(rows.tolist(), as_list(table[label].iloc[rows]), strict=True))
        return cls(table.drop(columns=label), answers, **options)

    @cached_property
    def rows(self) -> Int[np.ndarray, "rows"]:
        """The rows that take part."""
        return np.array(sorted(row for row, answer in self.answers.items() if answer is not SKIP), int)

    @cached_property
    def features(self) -> tuple[Float[np.ndarray, "rows features"], Float[np.ndarray, "points features"] | None]:
        """Those rows as numbers, and the target likewise."""
        points = take_rows(self.points, self.rows)
        return as_features(points, self._schema), as_features(self.target, self._schema)

    def notes(self) -> list[str]:
        """What the user should know about how the rows are used."""
        notes = []
        if left_out := len(self.points) - len(self.rows):
            notes.append(f"{left_out:,} rows have no label, and are left out of the back-test.")
        if self.find is not None:
            return [*notes, f"No rows are held out: recall is the share of the {self.find!r} rows that are found."]
        if copies := len(self.rows) - len(set(self._copies)):
            notes.append(f"{copies:,} rows are copies of another. A test row's copies are kept out of the pool.")
        if self.target is not None:
            notes.append(
                "The target has no labels, so each of its rows is stood in for by the nearest held-out row. "
                "The figures hold for the target only as far as those resemble it."
            )
        return notes

    def divide(self, seed: int) -> tuple[Int[np.ndarray, "pool"], Int[np.ndarray, "test"]]:
        """The places in `rows` of this seed's pool, in random order, and of its test rows."""
        random = np.random.default_rng(seed)
        order = random.permutation(len(self.rows))
        if self.find is not None:
            return order, order[:0]
        distinct = random.permutation(self._copies.max() + 1)
        testable = distinct[np.isin(distinct, self._copies[self._can_test])]
        # Irrelevant rows are held out at the same rate, so that the pool keeps the file's share of them.
        last = testable[min(round(_TEST_SHARE * len(testable)), _MOST_TEST_ROWS)]
        held = np.isin(self._copies, distinct[: np.argmax(distinct == last)])
        test = order[(held & self._can_test)[order]][:_MOST_TEST_ROWS]
        features, target = self.features
        if target is not None:
            from sklearn.metrics import pairwise_distances_argmin

            test = test[pairwise_distances_argmin(random.permutation(target)[:_MOST_TEST_ROWS], features[test])]
        return order[~held[order]], test

    def split(self, seed: int) -> Split:
        """This seed's pool and test rows."""
        pool, test = (self.rows[places] for places in self.divide(seed))
        points, schema = take_rows(self.points, pool), None
        if self._schema:
            # The kinds of columns are those of the whole table, but for a column whose few values are all held out.
            empty = {column.name: "unused" for column in self._schema.used if self._is_constant(column.name, pool)}
            schema = Schema.infer(points, **{**self.reading, "kinds": self._schema.kinds | empty})
        answers, y_test = ([self.answers[row] for row in rows.tolist()] for rows in (pool, test))
        return Split(points, answers, self.target, take_rows(self.points, test), y_test, schema)

    def _is_constant(self, name: str, rows: np.ndarray) -> bool:
        return by_folded_name(self.points, "the table")[folded(name)].iloc[rows].astype(str).nunique(dropna=False) == 1

    @cached_property
    def _schema(self) -> Schema | None:
        if self.schema or not isinstance(self.points, pd.DataFrame):
            return self.schema
        return Schema.infer(self.points, **self.reading).without_leaks(self.answers)

    @cached_property
    def _can_test(self) -> Bool[np.ndarray, "rows"]:
        is_search = self.find is not None
        return np.array([is_search or self.answers[row] is not IRRELEVANT for row in self.rows.tolist()], bool)

    @cached_property
    def _copies(self) -> Int[np.ndarray, "rows"]:
        """A number for each row, which it shares with the rows that differ from it only in columns such as an ID."""
        points = take_rows(self.points, self.rows)
        if self._schema:
            cells = by_folded_name(points, "the table")
            values = pd.DataFrame({c.name: cells[folded(c.name)].map(_as_text).to_numpy() for c in self._schema.used})
        else:
            values = pd.DataFrame(as_features(points, None))
        return pd.factorize(pd.util.hash_pandas_object(values, index=False))[0]


def as_features(points: Any, schema: Schema | None) -> Any:
    """The points as a matrix of numbers. None stays None."""
    if points is None:
        return None
    return schema.encode(points) if schema else np.reshape(points, (len(points), math.prod(np.shape(points)[1:])))


def _as_text(cell: Any) -> str:
    return str(cell.tolist()) if isinstance(cell, np.ndarray) else folded(cell)
