"""The answers so far, as the user gave them."""

import enum
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from jaxtyping import Int


class Answer(enum.Enum):
    """An answer that is no class."""

    IRRELEVANT = "irrelevant"
    SKIP = "skip"

    def __repr__(self) -> str:
        return self.name


IRRELEVANT, SKIP = Answer.IRRELEVANT, Answer.SKIP

MOST_CLASSES = 1000


def as_list(values: Any) -> list:
    """Plain Python values from an array, a sequence or one value."""
    if hasattr(values, "tolist"):
        values = values.tolist()
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    return [value.item() if getattr(value, "shape", None) == () else value for value in values]


def check_rows(rows: Any, pool_size: int) -> list[int]:
    rows = as_list(rows)
    for row in rows:
        if type(row) is not int or not 0 <= row < pool_size:
            raise ValueError(f"unknown row {row!r}: rows are whole numbers from 0 to {pool_size - 1}")
    return rows


def check_answers(rows: Any, labels: Any, pool_size: int, numeric: bool) -> dict[int, Hashable]:
    """The answers by row, or a `ValueError` if any is not valid."""
    rows, labels = check_rows(rows, pool_size), as_list(labels)
    if len(rows) != len(labels):
        raise ValueError(f"got {len(rows)} rows but {len(labels)} labels")
    answers: dict[int, Hashable] = {}
    for row, label in zip(rows, labels, strict=True):
        if not isinstance(label, str | int | float | Answer) or label != label:
            raise ValueError(f"the label of row {row} is {label!r}; a label is a string, a number, IRRELEVANT or SKIP")
        if numeric and not isinstance(label, Answer) and (isinstance(label, str) or not np.isfinite(label)):
            raise ValueError(f"the label of row {row} is {label!r}, but a regression needs a finite number")
        if answers.setdefault(row, label) != label:
            raise ValueError(f"row {row} is given two labels, {answers[row]!r} and {label!r}")
    return answers


def check_limits(answers: dict[int, Hashable], regression: bool, most_answers: int | None) -> None:
    if most_answers is not None and len(answers) > most_answers:
        raise ValueError(f"this model takes at most {most_answers:,} answers, not {len(answers):,}")
    if not regression and (classes := len(classes_of(answers.values()))) > MOST_CLASSES:
        raise ValueError(f"there can be at most {MOST_CLASSES:,} classes, not {classes:,}; is this a regression?")


def classes_of(labels: Iterable[Hashable]) -> list:
    """The classes, in the order in which they first appear."""
    return [label for label in dict.fromkeys(labels) if not isinstance(label, Answer)]


def codes_of(labels: Iterable[Hashable], classes: list) -> Int[np.ndarray, "labels"]:
    """Each label's position in `classes`, or -1."""
    codes = {label: code for code, label in enumerate(classes)}
    return np.array([codes.get(label, -1) for label in labels], np.int32)


def label_array(classes: list) -> np.ndarray:
    """The classes in an array that changes none of them: NumPy would turn 1 into "1" beside a string."""
    return np.array(classes, dtype=None if len({type(label) for label in classes}) == 1 else object)
