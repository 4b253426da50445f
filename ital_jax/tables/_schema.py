"""The schema of a table: decided once from the pool, and applied to every other table."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ital_jax._checks import check_name
from ital_jax.features import Block
from ital_jax.tables import _kinds
from ital_jax.tables._cells import as_text, by_folded_name, folded, is_missing, listed, tidy
from ital_jax.tables._dates import order_evidence
from ital_jax.tables._encoding import MOST_LEVELS, Encoder, Features, fit_encoder, has_value, read_values
from ital_jax.tables._kinds import FEATURE_KINDS, KINDS, Column
from ital_jax.tables._numbers import decimal_evidence, number_format

Evidence = dict[str, pd.Series]

MOST_VALUES = 2**28  # features of one table: 1 GB in float32
_ASKED = "you asked"
_LEAK = "it is filled only on labelled rows"
_CHUNK = 2**22  # features computed at once


@dataclass(frozen=True, eq=False)
class Schema:
    """What each column of a table is, and how it becomes features. `Schema.infer` makes one, and `print` shows it.

    Attributes:
        columns: How each of the pool's columns is read.
        notes: What was found in the pool's cells that a user should know, such as words among numbers.

    Examples:
        >>> import pandas as pd
        >>> pool = pd.DataFrame({"id": ["a1", "a2", "a3"], "mass": ["1 kg", "750 g", "20 g"], "sex": ["f", "m", "f"]})
        >>> Schema.infer(pool).kinds
        {'id': 'id', 'mass': 'number', 'sex': 'category'}
    """

    columns: tuple[Column, ...]
    notes: tuple[str, ...]
    _encoders: dict[str, Encoder] = field(repr=False)
    _filled: dict[str, np.ndarray] = field(repr=False)  # The pool's rows that have a value, for columns with gaps.

    @classmethod
    def infer(
        cls,
        pool: pd.DataFrame,
        kinds: Mapping[Any, str] | None = None,
        *,
        decimal: str | None = None,
        dates: str | None = None,
        text_model: str | Path | None = None,
        what: str = "the pool",
    ) -> "Schema":
        """Decide what each of the pool's columns is.

        Args:
            pool: The table, without its labels.
            kinds: Overrules the kinds of some columns: number, date, category, text, vector, id or unused.
            decimal: The decimal mark of numbers that are written as text, "." or ",".
            dates: "dmy" or "mdy", for dates such as 01/02/2024.
            text_model: The encoder of text: a name on the Hugging Face Hub, a folder, or "none" for words alone. By
                default, an English or a multilingual one is chosen for each column, and downloaded on first use.
            what: The table's name in messages.

        Raises:
            ValueError: If no column is a feature, a column can be read in two ways, the features are too many, or the
                text model that is named cannot be used.
        """
        check_name("decimal mark", decimal or ".", (".", ","))
        check_name("order of dates", dates or "dmy", ("dmy", "mdy"))
        cells = by_folded_name(pool, what)
        samples = {name: _kinds.sample(column) for name, column in cells.items()}
        columns = _with_formats(what, _choose_kinds(what, cells, samples, kinds or {}), cells, samples, decimal, dates)
        used = {name: column for name, column in sorted(columns.items()) if column.kind in FEATURE_KINDS}
        categories = sum(column.kind == "category" for column in used.values())
        _check_size(what, len(pool), sum(column.length or 1 for column in used.values()))
        most_width = int(np.clip(MOST_VALUES // 2 // max(len(pool) * categories, 1), 4, MOST_LEVELS))
        encoders, filled, notes = {}, {}, []
        for name, column in used.items():
            values = read_values(column, cells[name])
            if not (known := has_value(values)).any():
                raise ValueError(f"column {column.name!r} of {what} holds no {column.kind}")
            encoders[name] = fit_encoder(column, values, most_width, str(text_model) if text_model else None)
            notes += [*encoders[name].notes, *_unread(column, cells[name][~known])]
            if not known.all() and column.name not in (kinds or {}):
                filled[name] = known
        _check_size(what, len(pool), sum(encoder.width for encoder in encoders.values()))
        return cls(tuple(columns.values()), tuple(notes), encoders, filled)

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of each column, by name."""
        return {column.name: column.kind for column in self.columns}

    @property
    def used(self) -> list[Column]:
        """The columns that are features, in the order of their features. That order does not depend on the table's."""
        columns = {folded(column.name): column for column in self.columns}
        return [columns[name] for name in self._encoders]

    @property
    def blocks(self) -> tuple[Block, ...]:
        """Which of the features come from which column. Text gives the blocks "text" (its embedding) and "words"."""
        return tuple(
            Block(column.name, kind, width)
            for column, encoder in zip(self.used, self._encoders.values(), strict=True)
            for kind, width in encoder.parts or [(column.kind, encoder.width)]
        )

    def without_leaks(self, labelled: Collection[int]) -> "Schema":
        """This schema, less the columns that have values only on these rows of the pool, as an annotator's notes do."""
        rows = np.fromiter(labelled, int)
        leaks = {
            name
            for name, filled in self._filled.items()
            if filled[rows].sum() == filled.sum() and len(filled) - len(rows) >= min(5, len(filled) / 10)
        }
        if not leaks or leaks == set(self._encoders):
            return self
        return replace(
            self,
            columns=tuple(Column(c.name, "unused", _LEAK) if folded(c.name) in leaks else c for c in self.columns),
            _encoders={name: encoder for name, encoder in self._encoders.items() if name not in leaks},
            _filled={name: filled for name, filled in self._filled.items() if name not in leaks},
        )

    def check(self, table: Any, what: str, gaps_may_lack: bool = False) -> list[str]:
        """Notes on the cells of another table that cannot be read as the pool's are.

        With `gaps_may_lack`, it need not have the columns that the pool fills in under half of its rows.

        Raises:
            ValueError: If it lacks a column, or writes a column's values in another way than the pool does.
        """
        notes = []
        optional = [name for name, filled in self._filled.items() if gaps_may_lack and filled.mean() < 0.5]
        for column, cells in self._match(table, what, optional):
            if column.kind in ("category", "text"):
                continue
            known = has_value(read_values(column, cells))
            words = cells[~known][~is_missing(cells[~known])]
            if as_text(words).nunique() > max(known.sum(), 2):
                raise _at_cell(what, words, f"is no {column.kind} like those of the pool")
            if cells.dtype.kind == "O" and column.kind != "vector":
                is_date, present = column.kind == "date", _kinds.sample(cells)
                evidence = order_evidence(present) if is_date else decimal_evidence(present)
                ours, unsure = evidence.pop(column.date_order if is_date else column.numbers.decimal), evidence.pop("?")
                if len(unsure) and len(theirs := evidence.popitem()[1]) > len(ours):
                    raise _at_cell(
                        what,
                        theirs,
                        f"is not written as in the pool, so {tidy(unsure.iloc[0])!r} is ambiguous",
                    )
            notes += [f"In {what}: {note}" for note in _unread(column, words)]
        return notes

    def encode(self, table: Any, what: str = "the table") -> Features:
        """The features of a table that has the pool's columns, in any order. Its other columns are not looked at."""
        matched, width = self._match(table, what), sum(block.width for block in self.blocks)
        _check_size(what, len(table), width)
        features, start = np.empty((len(table), width), np.float32), 0
        for (column, cells), encoder in zip(matched, self._encoders.values(), strict=True):
            values, step = read_values(column, cells), _CHUNK // encoder.width + 1
            for row in range(0, len(values), step):
                features[row : row + step, start : start + encoder.width] = encoder.encode(values[row : row + step])
            start += encoder.width
        return features

    def __str__(self) -> str:
        return "\n".join([*self._read_as(), *self.left_out(), *self.notes])

    def left_out(self, asked: bool = True) -> list[str]:
        """A sentence for each reason for which columns are no features; if `asked`, also for the user's own choice."""
        groups = _grouped((column.reason, column.name) for column in self.columns if column.reason)
        shown = [reason for reason in groups if asked or reason != _ASKED]
        return [f"Left out, as {reason}: {listed(groups[reason], 12)}." for reason in shown]

    def _read_as(self) -> list[str]:
        def form(column: Column) -> str:
            if column.kind == "number" and column.numbers.decimal == ",":
                return "number, with a decimal comma"
            return "date, day first" if column.kind == "date" and column.date_order == "dmy" else column.kind

        groups = _grouped((form(column), column.name) for column in self.columns if not column.reason)
        models = _grouped((self._encoders[folded(column.name)].model, column.name) for column in self.used)
        return [
            *(f"Read as {kind}: {listed(names, 12)}." for kind, names in groups.items()),
            *(f"Embedded with {model}: {listed(names, 12)}." for model, names in models.items() if model),
        ]

    def _match(self, table: Any, what: str, optional: Collection[str] = ()) -> list[tuple[Column, pd.Series]]:
        if not isinstance(table, pd.DataFrame):
            raise ValueError(f"the pool is a DataFrame, so {what} must be one too, with the same columns")
        given = by_folded_name(table, what)
        if missing := [column.name for column in self.used if folded(column.name) not in (*given, *optional)]:
            raise ValueError(f"{what} lacks these columns of the pool: {listed(missing, 10)}")
        return [(column, given[folded(column.name)]) for column in self.used if folded(column.name) in given]


def _choose_kinds(
    what: str, cells: dict[str, pd.Series], samples: dict[str, pd.Series], kinds: Mapping[Any, str]
) -> dict[str, Column]:
    columns = {}
    for name, kind in kinds.items():
        check_name("kind of column", kind, KINDS)
        if folded(name) not in cells:
            raise ValueError(
                f"{what} has no column {name!r}; its columns are {listed((c.name for c in cells.values()), 30)}"
            )
        columns[folded(name)] = kind, "" if kind in FEATURE_KINDS else _ASKED
    columns = {name: columns.get(name) or _kinds.decide(column, samples[name]) for name, column in cells.items()}
    if not any(kind in FEATURE_KINDS for kind, _ in columns.values()):  # Then these are the data, not its names.
        instead = {"it counts the rows": ("number", ""), "its values nearly all differ": ("text", "")}
        columns = {name: instead.get(reason, (kind, reason)) for name, (kind, reason) in columns.items()}
    if not any(kind in FEATURE_KINDS for kind, _ in columns.values()):
        raise ValueError(f"{what} has no feature: each of its columns is empty, an ID or left out")
    return {name: Column(tidy(cells[name].name), kind, reason) for name, (kind, reason) in columns.items()}


def _with_formats(
    what: str,
    columns: dict[str, Column],
    cells: dict[str, pd.Series],
    samples: dict[str, pd.Series],
    decimal: str | None,
    dates: str | None,
) -> dict[str, Column]:
    """The columns with their decimal marks, units, date orders and lengths."""

    def evidence(kind: str, find: Callable[[pd.Series], Evidence]) -> dict[str, Evidence]:
        written = [name for name, column in columns.items() if column.kind == kind and cells[name].dtype.kind == "O"]
        found = {name: find(samples[name]) for name in written}
        # A sample that settles nothing may have missed the one cell that does.
        return {
            name: find(cells[name]) if len(e["?"]) == sum(map(len, e.values())) > 0 else e for name, e in found.items()
        }

    columns, marks, orders = dict(columns), evidence("number", decimal_evidence), evidence("date", order_evidence)
    for name, found in marks.items():
        mark = decimal or _vote(name, marks)
        if not mark and len(commas := found["?"][as_text(found["?"]).str.contains(",")]):
            raise _at_cell(what, commas, "could have either decimal mark; give --decimal , or --decimal .")
        columns[name] = columns[name]._replace(numbers=number_format(samples[name], mark or "."))
    for name, found in orders.items():
        order = dates or _vote(name, orders)
        if not order and len(found["?"]):
            raise _at_cell(what, found["?"], "could start with the day or the month; give --dates dmy or --dates mdy")
        columns[name] = columns[name]._replace(date_order=order or "mdy")
    for name, column in columns.items():
        if column.kind == "vector" and len(samples[name]):
            columns[name] = column._replace(length=_kinds.vector_length(samples[name]) or 1)
    return columns


def _vote(name: str, evidence: dict[str, Evidence]) -> str | None:
    """The convention that most of a column's own cells show, or else the only one that other columns show."""
    own = {convention: len(cells) for convention, cells in evidence[name].items() if convention != "?"}
    if any(own.values()):
        return max(own, key=own.__getitem__)
    shown = [convention for convention in own if any(len(found[convention]) for found in evidence.values())]
    return shown[0] if len(shown) == 1 else None


def _unread(column: Column, unread: pd.Series) -> list[str]:
    """A note on the cells that hold something, but no value of the column's kind."""
    words = as_text(unread[~is_missing(unread)])
    if words.empty:
        return []
    examples = listed((repr(word[:20]) for word in words.value_counts().index), 3)
    count = f"{len(words):,} cell" + "s" * (len(words) > 1)
    return [f"Taken as missing in {column.name}: {count} with no {column.kind}, from {_place(words)} on: {examples}."]


def _place(cells: pd.Series) -> str:
    return f"{'line' if cells.index.name == 'line' else 'row'} {cells.index[0]}"


def _at_cell(what: str, cells: pd.Series, problem: str) -> ValueError:
    return ValueError(f"{_place(cells)} of {what}: {tidy(cells.iloc[0])[:40]!r} in column {cells.name!r} {problem}")


def _check_size(what: str, rows: int, width: int) -> None:
    if rows * width > MOST_VALUES:
        raise ValueError(
            f"{what} would become {rows:,} rows of {width:,} features, and the limit is {MOST_VALUES:,} values; "
            "leave out some columns or rows"
        )


def _grouped(pairs: Iterator[tuple[str, str]]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for group, name in pairs:
        groups.setdefault(group, []).append(name)
    return groups
