"""The answers as the user gave them: a log of who gave which row which label."""

import enum
from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import combinations
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from ital_jax.likelihoods import Likelihood


class Answer(enum.Enum):
    """An answer that is no label."""

    IRRELEVANT = "irrelevant"
    SKIP = "skip"

    def __repr__(self) -> str:
        return self.name


IRRELEVANT, SKIP = Answer.IRRELEVANT, Answer.SKIP


class Entry(NamedTuple):
    """One answer. `who` names the annotator, if there are several."""

    row: int
    label: Hashable
    who: str | None = None


def as_list(values: Any) -> list:
    """Rows or labels as a list, however the caller gave them.

    Args:
        values: An array, a sequence or one value. A string or a set counts as one value.

    Returns:
        Plain Python values.
    """
    if isinstance(values, np.ndarray | np.generic | jax.Array | pd.Series | pd.Index):
        values = values.tolist()
    if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
        values = [values]
    return [
        value if isinstance(value, Answer) or type(value) in (str, int, float) else _unboxed(value) for value in values
    ]


def _unboxed(value: Any) -> Any:
    """A scalar or a row of NumPy, JAX or PyTorch as plain Python. Anything else stays as it is."""
    try:
        return value.tolist()
    except AttributeError:
        return value


def check_rows(rows: Any, pool_size: int) -> list[int]:
    rows = as_list(sorted(rows) if isinstance(rows, set | frozenset) else rows)
    for row in rows:
        if type(row) is not int or not 0 <= row < pool_size:
            raise ValueError(f"unknown row {row!r}: rows are whole numbers from 0 to {pool_size - 1}")
    return rows


def check_entries(rows: Any, labels: Any, who: Any, pool_size: int, likelihood: Likelihood) -> list[Entry]:
    """The answers as entries, or a `ValueError` if any is not valid."""
    rows, labels = check_rows(rows, pool_size), as_list(labels)
    names = [who] * len(rows) if who is None or isinstance(who, str) else as_list(who)
    if len(rows) != len(labels):
        raise ValueError(f"got {len(rows)} rows but {len(labels)} labels")
    if len(names) != len(rows) or not all(isinstance(name, str | None) for name in names):
        raise ValueError("who must be a name, or a name for each row")
    entries: dict[tuple, Entry] = {}
    for row, label, name in zip(rows, labels, names, strict=True):
        try:
            entry = Entry(row, label if isinstance(label, Answer) else likelihood.check(label), name)
        except ValueError as error:
            raise ValueError(f"the label of row {row} is {label!r}, but {error}") from None
        if entries.setdefault((row, name), entry) != entry:
            raise ValueError(f"row {row} is given two labels, {entries[row, name].label!r} and {label!r}")
    return list(entries.values())


def merged(log: Iterable[Entry], new: Iterable[Entry]) -> list[Entry]:
    """The log with the new entries. A person's new answer for a row takes the place of their old one."""
    return list({(entry.row, entry.who): entry for entry in (*log, *new)}.values())


class Agreement(NamedTuple):
    """The rows with several answers, the share of those answers' pairs that match, and the disputed rows."""

    rows: int
    share: float
    disputed: list[int]


def agreement(log: Iterable[Entry]) -> Agreement | None:
    """The agreement among the answers other than `SKIP`, or None if no row has two."""
    several = {row: labels for row, labels in _by_row(e for e in log if e.label is not SKIP).items() if len(labels) > 1}
    pairs = [first == second for labels in several.values() for first, second in combinations(labels, 2)]
    disputed = [row for row, labels in several.items() if len(set(labels)) > 1]
    return Agreement(len(several), sum(pairs) / len(pairs), disputed) if pairs else None


def _by_row(log: Iterable[Entry]) -> dict[int, list[Hashable]]:
    given: dict[int, list[Hashable]] = {}
    for row, label, _ in log:
        given.setdefault(row, []).append(label)
    return given


def consensus(log: Iterable[Entry]) -> dict[int, Hashable]:
    """Each row's commonest answer, or on a tie its first. Any answer counts for more than `SKIP`."""
    return {
        row: labels[0] if len(labels) == 1 else max(Counter(labels).items(), key=lambda c: (c[0] is not SKIP, c[1]))[0]
        for row, labels in _by_row(log).items()
    }
