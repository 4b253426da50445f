"""The answers as the page knows them. A change counts only once it is on disk."""

import re
from collections import Counter
from collections.abc import Hashable
from typing import Any

from ital_jax import files
from ital_jax.learner import IRRELEVANT, SKIP, Answer, Entry, Learner, label_from_json, label_to_json
from ital_jax.tables import folded, tidy

Json = dict[str, Any]

_LONGEST_NAME = 200
_SPECIAL = {answer.value: answer for answer in (IRRELEVANT, SKIP)}


class Conflict(Exception):
    """The answer that was to be changed has been changed elsewhere."""


class NotSaved(Exception):
    """The journal could not be written, and nothing has changed."""


def to_json(label: Hashable | None) -> Json | None:
    """A label as the page gets it. None stands for no answer."""
    return None if label is None else label_to_json(label)


def classes_in(label: Hashable) -> list:
    """The classes that a label names."""
    return sorted(label) if isinstance(label, frozenset) else [label] if isinstance(label, str) else []


class Answers:
    """Everyone's answers, in their order. It is not thread-safe.

    Attributes:
        labels: The answers by row and person.
        by_row: The same, by row and then by person.
        classes: Each class under its folded name. None is ever removed, so that a class keeps its key on the keyboard.
        version: How many changes there have been.
    """

    def __init__(self, learner: Learner, journal: files.Journal) -> None:
        self._journal, self._likelihood, self._most = journal, learner.likelihood, learner.model.most_answers
        self.labels: dict[tuple[int, str | None], Hashable] = {}
        self.by_row: dict[int, dict[str | None, Hashable]] = {}
        self.classes = {folded(name): name for name in classes_in(learner.find)}
        self.version, self._counts = 0, Counter[Hashable]()
        self._people = {folded(entry.who): entry.who for entry in learner.log if entry.who}
        for entry in learner.log:
            self._set(entry.row, entry.who, entry.label)

    def log(self) -> list[Entry]:
        """The answers as a learner holds them."""
        return [Entry(row, label, who) for (row, who), label in self.labels.items()]

    def counts(self) -> Json:
        """How many answers name each class, and how many are no label."""
        return {
            "classes": [[name, self._counts[name]] for name in self.classes.values()],
            "answered": len(self.by_row),
            **{name: self._counts[answer] for name, answer in _SPECIAL.items()},
        }

    def person(self, typed: Any) -> str | None:
        """A name as it was first spelt, or None for no name."""
        name = _name(typed or "")
        return self._people.get(folded(name), name) or None

    def read(self, fields: Any) -> Hashable | None:
        """The label that a person has typed or chosen, or a `ValueError` that tells them what is wrong with it."""
        if fields is None:
            return None
        try:
            label = label_from_json(fields)
        except (KeyError, TypeError):
            raise ValueError(f"An answer must be {self._likelihood.hint}, irrelevant or skip.") from None
        if isinstance(label, Answer) or (isinstance(label, str) and folded(label) in _SPECIAL):
            return label if isinstance(label, Answer) else _SPECIAL[folded(label)]
        if self._likelihood.task == "regression":
            label = _number(str(label))
        elif isinstance(label, frozenset):
            label = frozenset({folded(name): name for name in map(self._member, label)}.values())
        else:
            label = self._class(label)
        label = self._likelihood.check(label)
        if new := [name for name in classes_in(label) if folded(name) not in self.classes]:
            self._likelihood.including([*self.classes.values(), *new, IRRELEVANT])  # It refuses too many classes.
        return label

    def change(self, row: int, who: str | None, label: Hashable | None, was: Json | None) -> None:
        """Give `who`'s answer for a row, or take it back with None, provided that it still is what it `was`.

        A change that has been made already does nothing, so a request can be sent twice.

        Raises:
            Conflict: If the answer is neither `was` nor `label`.
            NotSaved: If the journal cannot be written.
            ValueError: If the model takes no more answers.
        """
        now = self.labels.get((row, who))
        if now == label:
            return
        if to_json(now) != was:
            found = "taken back" if now is None else f"set to “{files.label_text(now)}”"
            raise Conflict(f"This answer has been {found} in another tab, and was left so. Answer again to change it.")
        if now is None and self._most is not None and len(self.labels) >= self._most:
            raise ValueError(f"The model takes at most {self._most:,} answers.")
        try:
            if label is None:
                self._journal.forget(row, who)
            else:
                self._journal.answer(Entry(row, label, who))
        except OSError as error:
            place = error.filename or self._journal.path
            raise NotSaved(f"{error.strerror or error} ({place}).") from error
        self._set(row, who, label)
        self.version += 1

    def _set(self, row: int, who: str | None, label: Hashable | None) -> None:
        old = self.labels.get((row, who))
        self._counts.subtract(classes_in(old) or [old] * isinstance(old, Answer))
        if label is None:
            del self.labels[row, who], self.by_row[row][who]
            if not self.by_row[row]:
                del self.by_row[row]
            return
        self.labels[row, who] = self.by_row.setdefault(row, {})[who] = label
        self._counts.update(classes_in(label) or [label] * isinstance(label, Answer))
        self._people.setdefault(folded(who), who or "")
        for name in classes_in(label):
            self.classes.setdefault(folded(name), name)

    def _class(self, typed: Any) -> str:
        if not (name := _name(typed)):
            raise ValueError("A class needs a name.")
        return self.classes.get(folded(name), name)

    def _member(self, typed: Any) -> str:
        """A class of a set. Its name must survive being written into a cell such as `billing;refund`."""
        name = self._class(typed)
        if re.search("[;|]", name) or folded(name) in ("none", *_SPECIAL):
            raise ValueError("A class in a set cannot hold ; or |, nor be called none, irrelevant or skip.")
        return name


def _name(typed: Any) -> str:
    if not isinstance(typed, str) or len(typed) > _LONGEST_NAME:
        raise ValueError(f"A name must be text of at most {_LONGEST_NAME} characters.")
    return tidy(typed.encode(errors="replace").decode())


def _number(typed: str) -> float:
    """A number with either decimal mark."""
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", typed.strip()):
        raise ValueError(f"“{typed}” can be read in two ways. Leave out the comma, or type a decimal point.")
    try:
        return float(typed.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise ValueError(f"“{typed[:40]}” is not a number.") from None
