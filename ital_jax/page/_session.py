"""All that the page can ask for, apart from HTTP. No request waits for the model."""

import threading
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ital_jax import files
from ital_jax._checks import check_count, check_name
from ital_jax.learner import SKIP, Entry, Learner, Suspect
from ital_jax.page._answers import Answers, Json, to_json
from ital_jax.page._examples import Examples
from ital_jax.page._leases import Leases

MODES = ("label", "audit", "review", "second")
_HISTORY = 50  # answers at a time


class Snapshot(NamedTuple):
    """What the worker starts a round from: the answers, and the rows that tabs are showing."""

    version: int
    log: list[Entry]
    out: list[int]


class Session:
    """The answers, the rows that are ready to be shown, and who is looking at which. It is thread-safe.

    A request names its `tab`, the person (`who`), and the `mode` in which rows are dealt: "label" for the model's
    picks, "audit" for the audit's draws, "review" for labels that look wrong, and "second" for other people's rows.

    Args:
        pool: The pool's path.
        label: The name of its labels.
        learner: It is read here once, and is the `Worker`'s from then on.
        data: The pool.
        journal: Where the answers are stored.

    Attributes:
        wanted: Is set whenever the worker has something to do.
    """

    def __init__(self, pool: Path, label: str, learner: Learner, data: files.Data, journal: files.Journal) -> None:
        journal.prepare()
        self.pool, self.label, self.data, self.journal = pool, label, data, journal
        self.examples, self.wanted = Examples(pool, data), threading.Event()
        self._lock, self._answers, self._leases = threading.RLock(), Answers(learner, journal), Leases()
        self._size, self._task, self._find = len(learner), learner.task, learner.find
        self._shuffled = np.random.default_rng(learner.seed).permutation(len(learner)).tolist()
        self._picks: list[int] = []
        self._guesses: tuple[dict[int, Json], dict[int, Json]] = {}, {}  # of the last fit, and of the one before
        self._suspects: dict[int, Suspect] = {}
        self._reviewed: set[tuple[int, str | None]] = set()
        self._figures: Json = {}
        self._curve: list[list[float]] = []
        self._figures_version, self._activity, self._problem = -1, "Preparing the model", ""
        self.wanted.set()

    # What the page asks.

    def state(self, tab: str, who: Any = None, row: int | None = None, mode: str = "label") -> Json:
        """All that stands beside the example. It renews the tab's hold on `row`, or says that the row is `taken`."""
        with self._lock:
            who, taken = self._answers.person(who), False
            if row is not None:
                self._check(row, mode)
                if lease := self._leases.of(tab):
                    self._leases.hold(tab, lease.row, lease.mode)
                elif not (taken := row in self._leases.rows() or not self._suits(row, who, mode)):
                    self._leases.hold(tab, row, mode)
            soon = self._first_free(who, mode) if self.data.pictures else None
            return {
                "pool": self.pool.resolve().name,
                "label": self.label,
                "journal": self.journal.path.name,
                "rows": self._size,
                "task": self._task,
                "find": self._find,
                "lost": self.journal.losses,
                "notes": self.data.notes,
                **self._answers.counts(),
                **self._figures,
                "curve": self._curve,
                "review": sum(self._suits(suspect, who, "review") for suspect in self._suspects),
                "activity": self._activity,
                "problem": self._problem,
                "current": self._figures_version == self._answers.version,
                "taken": taken,
                "guess": None if row is None else self._guess(row, mode),
                "soon": soon,
            }

    def next(self, tab: str, who: Any = None, mode: str = "label") -> Json:
        """The tab's next `example`. If there is none, `waiting` says whether the model is about to pick one."""
        with self._lock:
            check_name("mode", mode, MODES)
            who, lease = self._answers.person(who), self._leases.of(tab)
            is_kept = lease and lease.mode == mode and self._suits(lease.row, who, mode)
            self.leave(tab)
            row = lease.row if lease and is_kept else self._first_free(who, mode)
            if row is not None:
                return self._deal(tab, who, row, mode)
            has_free_rows = len(self._leases.rows() | set(self._answers.by_row)) < self._size
            if waiting := mode == "label" and self._awaits_picks and has_free_rows:
                self.wanted.set()
            return {"example": None, "waiting": waiting, "state": self.state(tab, who, mode=mode)}

    def show(self, tab: str, row: int, who: Any = None, mode: str = "review") -> Json:
        """A row that the person has chosen, from the history or by undoing."""
        with self._lock:
            self._check(row, mode)
            self.leave(tab)
            return self._deal(tab, self._answers.person(who), row, mode)

    def answer(
        self, tab: str, row: int, label: Any, was: Any = None, who: Any = None, owner: Any = None, mode: str = "label"
    ) -> Json:
        """Store an answer, or with no `label` take it back, and deal the next example.

        Args:
            label: As `learner.label_to_json` writes it. A number may be text.
            was: The answer that the tab believes it is replacing.
            owner: Whose answer it is: the person's own, or None for the answer that has no name.

        Raises:
            ValueError: If the label is not valid.
            Conflict: If the answer is no longer what it `was`.
            NotSaved: If the journal cannot be written.
        """
        with self._lock:
            self._check(row, mode)
            who, owner, label = self._answers.person(who), self._answers.person(owner), self._answers.read(label)
            if owner not in (None, who):
                raise ValueError(f"Only {owner} can change this answer.")
            is_review = row in self._suspects and row in self._answers.by_row
            self._answers.change(row, owner, label, was)
            if is_review:
                self._reviewed.add((row, who))
            self.wanted.set()
            return {"saved": to_json(label), **self.next(tab, who, mode)}

    def leave(self, tab: str) -> Json:
        """Give up the tab's row. If it was a pick, it is the next to be dealt."""
        with self._lock:
            lease = self._leases.release(tab)
            if (
                lease
                and lease.mode == "label"
                and lease.row not in self._picks
                and lease.row not in self._answers.by_row
            ):
                self._picks.insert(0, lease.row)
            return {}

    def history(self, tab: str, start: int = 0) -> Json:
        """Some answers, the newest first."""
        check_count("start", start, 0, 2**31)
        with self._lock:
            answers = self._answers.labels
            newest, total = list(islice(reversed(answers.items()), start, start + _HISTORY)), len(answers)
        shown = [{**self.examples.summary(row), "who": who, "label": to_json(label)} for (row, who), label in newest]
        return {"answers": shown, "total": total}

    # What the worker asks, and brings.

    def snapshot(self) -> Snapshot:
        """The answers and the rows that are out, at one moment."""
        with self._lock:
            out = sorted(self._leases.rows() - set(self._answers.by_row))
            return Snapshot(self._answers.version, self._answers.log(), out)

    def offer_picks(self, picks: list[int], guesses: dict[int, Json]) -> None:
        """Deal these rows from now on."""
        with self._lock:
            self._picks, self._guesses = picks, (guesses, self._guesses[0])

    def offer_figures(self, version: int, figures: Json, suspects: list[Suspect]) -> None:
        """Show these figures, which belong to that version of the answers."""
        with self._lock:
            self._figures, self._figures_version = figures, version
            # To mend only the audited labels that the model dislikes would flatter it. Disputes may be settled.
            audited, by_row = set(self._audited()), self._answers.by_row
            self._suspects = {s.row: s for s in suspects if s.row not in audited or len(by_row[s.row]) > 1}
            point = figures.get("estimate", {}).get("point")
            self._curve = [*(earlier for earlier in self._curve if earlier[0] < point[0]), point] if point else []

    def report(self, activity: str, problem: str | None = None) -> None:
        """Say what the worker is doing, and what went wrong in its last round."""
        with self._lock:
            self._activity, self._problem = activity, self._problem if problem is None else problem

    # Which row comes next.

    @property
    def _awaits_picks(self) -> bool:
        """A random row is a fair stand-in for a pick, except in a search, where it is nearly always wasted."""
        return self._find is not None and not self._problem

    def _first_free(self, who: str | None, mode: str) -> int | None:
        held = self._leases.rows()
        return next((row for row in self._order(mode) if row not in held and self._suits(row, who, mode)), None)

    def _order(self, mode: str) -> Iterable[int]:
        if mode == "label":
            return self._picks if self._awaits_picks else chain(self._picks, self._shuffled)
        if mode == "audit":
            return self._draws()
        if mode == "review":
            return self._suspects
        # The order is arbitrary, so that the agreement is that on a fair sample, and the same for all.
        return sorted(self._answers.by_row, key=self._shuffled.__getitem__)

    def _suits(self, row: int, who: str | None, mode: str) -> bool:
        given = self._answers.by_row.get(row, {})
        if mode == "review":
            suits = bool(given) and row in self._suspects and (row, who) not in self._reviewed
        elif mode == "second":
            suits = who is not None and who not in given and any(label is not SKIP for label in given.values())
        else:
            suits = not given
        return suits and self.examples.can_show(row)

    def _draws(self) -> Iterable[int]:
        audit = self.journal.audit
        return (draw.row for draw in audit.draws) if audit else ()

    def _audited(self, ahead: int = 0) -> list[int]:
        """The draws that count towards the audit's figures, and so many of those that would count next."""
        rows = list(self._draws())
        done = next((place for place, row in enumerate(rows) if row not in self._answers.by_row), len(rows))
        return rows[: done + ahead]

    def _guess(self, row: int, mode: str) -> Json | None:
        """The model's guess, unless it could sway an answer that must be independent."""
        if mode in ("audit", "second") or row in self._audited(ahead=1):
            return None
        if row not in self._answers.by_row:
            return self._guesses[0].get(row) or self._guesses[1].get(row)
        suspect = self._suspects.get(row)
        if suspect is None or len(self._answers.by_row[row]) > 1:
            return None
        instead = float(f"{suspect.instead:.5g}") if self._task == "regression" else suspect.instead
        return {"label": to_json(instead), "sure": "", "chances": []}

    def _deal(self, tab: str, who: str | None, row: int, mode: str) -> Json:
        self._leases.hold(tab, row, mode)
        self.wanted.set()
        given = self._answers.by_row.get(row, {})
        # To look at a row again is to mend it. A new answer beside the one from the user's file would only tie with it.
        owner = None if mode == "review" and who not in given and None in given else who
        shown = {} if mode == "second" else given
        example = self.examples.describe(row, self._figures.get("leading", ())) | {
            "mode": mode,
            "owner": owner,
            "was": to_json(given.get(owner)),
            "given": [{"who": name, "label": to_json(label)} for name, label in shown.items()],
            "guess": self._guess(row, mode),
        }
        return {"example": example, "waiting": False, "state": self.state(tab, who, mode=mode)}

    def _check(self, row: int, mode: str) -> None:
        check_name("mode", mode, MODES)
        if type(row) is not int or not 0 <= row < self._size:
            raise ValueError(f"The pool has no row {row!r}.")
