"""The answers in a column of labels."""

import difflib
import re
from collections import Counter
from collections.abc import Hashable
from pathlib import Path

import numpy as np
import pandas as pd

from ital_jax.learner import IRRELEVANT, SKIP, Answer
from ital_jax.tables import MISSING, NumberFormat, Schema, as_text, folded, listed, read_numbers, tidy

_BETWEEN = r"[;|]"  # the classes of a set
_SPECIAL = {answer.value: answer for answer in (IRRELEVANT, SKIP)}


def read_labels(
    path: Path, cells: pd.Series, kind: str | None, decimal: str | None, notes: list[str]
) -> dict[int, Hashable]:
    """The answers by line. `kind` is "number", "category", "set", or None if the user has not said which they are."""
    size, cells = len(cells), cells[as_text(cells) != ""]
    codes, spellings = pd.factorize(as_text(cells))
    keys = pd.Series(np.array([*map(folded, spellings)], object)[codes], cells.index, object)
    special = keys[keys.isin(_SPECIAL)].map(_SPECIAL.get).to_dict()
    cells, keys = cells.drop(list(special)), keys.drop(list(special))
    if kind == "number":
        labels = _numbers(path, cells[~keys.isin(MISSING)], decimal)
    else:
        # R and databases write a mark in every empty cell. A few such marks are a class, as NA is for North America.
        if (marked := keys.isin(MISSING)).sum() > size / 2 and keys[marked].nunique() == 1:
            notes.append(
                f"The {marked.sum():,} rows whose label is {tidy(cells[marked].iloc[0])!r} are taken as unlabelled."
            )
            cells, keys = cells[~marked], keys[~marked]
        if kind is None:
            _refuse_measurements(path, cells[~keys.isin(MISSING)])
        labels = _sets(cells) if kind == "set" else _classes(cells, keys)
        if kind is None and _look_like_sets(keys):
            notes.append("Some labels look like sets of classes. If they are, give --multilabel.")
    return dict(sorted((labels | special).items()))


def _numbers(path: Path, cells: pd.Series, decimal: str | None) -> dict[int, Hashable]:
    values = np.full(len(cells), np.nan)
    if as_text(cells).str.contains(r"\d").any():
        column = Schema.infer(cells.to_frame(), {cells.name: "number"}, decimal=decimal, what=str(path)).columns[0]
        values = read_numbers(cells, column.numbers)
    if np.isnan(values).any():
        line = cells.index[np.isnan(values)][0]
        raise ValueError(f"line {line} of {path}: {tidy(cells[line])!r} in column {cells.name!r} is not a number")
    return dict(zip(cells.index.tolist(), values.tolist(), strict=True))


def _refuse_measurements(path: Path, cells: pd.Series) -> None:
    plain = as_text(cells).str.fullmatch(r"[-+$€£]?[\d.,]+(e[-+]?\d+)?")
    values = read_numbers(cells[plain], NumberFormat())
    if plain.mean() > 0.8 and (fractions := cells[plain][values % 1 > 0]).size:
        raise ValueError(
            f"column {cells.name!r} of {path} holds measurements such as {tidy(fractions.iloc[0])}; give --regression, "
            f"or --kind {cells.name}=category if they name classes"
        )


def _classes(cells: pd.Series, keys: pd.Series) -> dict[int, Hashable]:
    """Spellings that differ in case or spaces are one class, named by the commonest."""
    names = {folded(spelling): tidy(spelling) for spelling in as_text(cells).value_counts().index[::-1]}
    return keys.map(names).to_dict()


def _sets(cells: pd.Series) -> dict[int, Hashable]:
    """Cells such as `billing;refund`, or `none` for the empty set."""
    parts = as_text(cells).str.split(_BETWEEN, regex=True).explode().str.strip()
    parts = parts[~parts.map(folded).isin(["", "none"])]
    names = _classes(parts.reset_index(drop=True), parts.map(folded).reset_index(drop=True))
    sets = pd.Series(list(names.values()), parts.index, object).groupby(level=0).agg(frozenset).to_dict()
    return {line: sets.get(line, frozenset()) for line in cells.index.tolist()}


def _look_like_sets(keys: pd.Series) -> bool:
    """Whether a part of one label, between semicolons or the like, is also a part of another."""
    parts = keys.drop_duplicates().astype("str").str.split(f"{_BETWEEN}|,", regex=True).explode().str.strip()
    return bool(parts.duplicated().any())


def label_text(label: Hashable) -> Hashable:
    """A label as it is written in a cell."""
    if isinstance(label, frozenset):
        return ";".join(sorted(map(str, label))) or "none"
    return label.value if isinstance(label, Answer) else label


def describe_classes(labels: list[Hashable]) -> list[str]:
    """The classes with their counts, and those among them that look like mistakes."""
    names = (name for label in labels for name in (label if isinstance(label, frozenset) else [label]))
    counts = Counter(name for name in names if isinstance(name, str)).most_common()
    doubts, words = [], {name: name for name in _SPECIAL}
    for name, count in counts[:1000]:
        # Classes such as "grade 1" and "grade 2", or "valid" and "invalid", are meant to differ.
        word = re.sub(r"\d+", "", folded(name))
        near = [words[w] for w in difflib.get_close_matches(word, words, 1, 0.8) if w != word and not _negates(w, word)]
        if folded(name) in MISSING:
            doubts.append(f"{name!r} counts as a class; for no answer, empty the cell or type skip")
        elif near and (near[0] in _SPECIAL or count <= max(dict(counts)[near[0]] / 4, 1)):
            doubts.append(f"is {name!r} meant to be {near[0]!r}?")
        else:
            words.setdefault(word, name)
    lines = [f"Classes: {listed((f'{name} ({count:,})' for name, count in counts), 30)}."] if counts else []
    return lines + [f"Check the labels: {doubt}" for doubt in doubts[:10]]


def _negates(a: str, b: str) -> bool:
    short, long = sorted((a, b), key=len)
    return bool(re.fullmatch(r"(ir|in|un|ab|fe|non?|not)[-_ ]?" + re.escape(short), long))
