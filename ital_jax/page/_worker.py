"""The one thread that touches the learner."""

import logging
import queue
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from ital_jax import files
from ital_jax.learner import Entry, Learner
from ital_jax.page import _figures
from ital_jax.page._answers import NotSaved
from ital_jax.page._session import Session

_PICKS = 10  # They last through a refit even for a quick person, and each refit replaces them.
_PICKS_IN_A_SEARCH = 50  # No random row stands in for these.
_FIGURES_EVERY = 4.0  # seconds, while answers come faster than the model is fitted
_KEPT_SUFFIXES = (".tsv", ".xlsx", ".ods", ".parquet", ".jsonl")


class Worker:
    """Keeps a learner in step with a session's answers, and the session supplied with picks and figures.

    Args:
        session: The session.
        learner: The learner that the session was made with. Nothing else may use it.
        recall: The share of a class that a search is to find.
    """

    def __init__(self, session: Session, learner: Learner, recall: float = 0.95) -> None:
        self.session, self._learner, self._recall = session, learner, recall
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future]] = queue.SimpleQueue()
        self._judged, self._judged_at, self._stopped = -1, 0.0, False

    def run(self) -> None:
        """Work in the calling thread until `stop` is called."""
        while not self._stopped:
            if self.session.wanted.wait(1) and not self._stopped:  # Windows sees Ctrl-C only between waits.
                self.step()

    def stop(self) -> None:
        """End `run` after its round."""
        self._stopped = True
        self.session.wanted.set()

    def step(self) -> None:
        """One round. If the model fails, the page says so, and people can go on labelling."""
        self.session.wanted.clear()
        while not self._jobs.empty():
            job, result = self._jobs.get()
            try:
                if result.set_running_or_notify_cancel():
                    self._tell(self.session.snapshot().log)
                    result.set_result(job())
            except Exception as error:
                result.set_exception(error)
        try:
            self._refresh()
        except Exception as error:
            logging.getLogger(__name__).exception("The model failed. Answers are still saved.")
            self.session.report("", f"{type(error).__name__}: {error}")
        else:
            self.session.report("", "")

    def sheet(self) -> "Future[tuple[str, bytes]]":
        """The finished sheet's file name and content, with every answer given so far."""
        return self._submit(self._sheet)

    def begin_audit(self) -> "Future[None]":
        """Freeze the model and draw an audit, in place of any before it."""
        return self._submit(self._begin_audit)

    def _submit(self, job: Callable[[], Any]) -> Future:
        self._jobs.put((job, result := Future[Any]()))
        self.session.wanted.set()
        return result

    def _refresh(self) -> None:
        session, learner = self.session, self._learner
        version, log, out = session.snapshot()
        if self._judged_at:
            session.report("Learning")
        self._tell(log)
        picks = learner.ask(_PICKS if learner.find is None else _PICKS_IN_A_SEARCH, pending=out).tolist()
        session.offer_picks(picks, _figures.guesses(learner, [*picks, *session.snapshot().out]))
        # Picks come first. If more are wanted already, another round follows, and the figures can wait for it.
        is_due = not session.wanted.is_set() or time.monotonic() > self._judged_at + _FIGURES_EVERY
        if version != self._judged and is_due:
            self._judge(version)

    def _judge(self, version: int) -> None:
        self.session.offer_figures(version, _figures.figures(self._learner, self._recall), self._learner.suspects())
        self._judged, self._judged_at = version, time.monotonic()

    def _tell(self, log: list[Entry]) -> None:
        learner, kept = self._learner, {(entry.row, entry.who) for entry in log}
        if gone := {entry.row for entry in learner.log if (entry.row, entry.who) not in kept}:
            learner.forget(gone)
        known = set(learner.log)
        if new := [entry for entry in log if entry not in known]:
            learner.tell_entries(new)

    def _sheet(self) -> tuple[str, bytes]:
        pool = self.session.pool.resolve()
        suffix = pool.suffix.lower() if pool.suffix.lower() in _KEPT_SUFFIXES else ".csv"
        table = files.finished_sheet(self._learner, self.session.data, self.session.label, is_pool=True)
        with tempfile.TemporaryDirectory() as folder:
            files.write_table(table, sheet := Path(folder, f"sheet{suffix}"))
            return f"{pool.stem}-labelled{suffix}", sheet.read_bytes()

    def _begin_audit(self) -> None:
        learner, journal = self._learner, self.session.journal
        learner.audit_plan = None
        try:
            learner.ask(0, audit=True)
            assert learner.audit_plan is not None
            journal.begin_audit(learner.audit_plan)
        except OSError as error:
            raise NotSaved(f"{error.strerror or error} ({journal.path}).") from error
        finally:
            learner.audit_plan = journal.audit
        self._judge(-1)
