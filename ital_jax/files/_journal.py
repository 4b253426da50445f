"""The file beside a pool that holds what the commands must remember: answers, an audit, and the order of a search.

It is JSON Lines, and is only ever added to. `docs/formats.md` states the format.
"""

import json
import os
import re
from collections.abc import Hashable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from ital_jax.files._data import Data
from ital_jax.files._row_keys import PictureKeys, TableKeys
from ital_jax.learner import Answer, Audit, Entry, audit_from_json, audit_to_json, label_from_json, label_to_json
from ital_jax.tables import key

_HEADER = {"format": "ital answers", "version": 1}


def journal_path(pool: Path, label: str) -> Path:
    """Where the answers for one column of labels are kept, such as `pool.csv.species.ital.jsonl`."""
    pool = Path(os.path.abspath(pool))
    name = re.sub(r"[^\w-]+", "_", key(label))
    return pool.with_name(f"{pool.name}.{name}.ital.jsonl")


class Journal:
    """A pool's answers, from its own file and from the journal beside it.

    Args:
        pool: The pool's path.
        label: The name of its labels.
        data: The pool.
        given: The answers in the user's own files.

    Attributes:
        entries: All the answers. Those that were asked for or given here come last, in that order.
        audit: The latest audit, if there is one.
        notes: What the user should know, such as that some answers' rows are gone.

    Raises:
        ValueError: If the journal is damaged, or a later version wrote it.
    """

    def __init__(self, pool: Path, label: str, data: Data, given: Sequence[Entry]) -> None:
        self.path, self.notes = journal_path(pool, label), list[str]()
        self.audit: Audit | None = None
        self._data, self._given = data, {entry.row: entry.label for entry in given if entry.who is None}
        self._keys = PictureKeys(pool, data.pictures.names) if data.pictures else TableKeys(data)
        self._columns_stored = False
        self.entries = self._replay(given)

    def answer(self, entry: Entry) -> None:
        """Store an answer. It is on disk when this returns; on an `OSError`, nothing has been stored."""
        self._append({"type": "answer", **self._about(entry.row, entry.who), **label_to_json(entry.label)})

    def forget(self, row: int, who: str | None) -> None:
        """Store that an answer is taken back."""
        self._append({"type": "forget", **self._about(row, who)})

    def asked(self, rows: Sequence[int]) -> None:
        """Store that these rows were suggested, in this order."""
        self._append({"type": "asked", "rows": [self._keys.key_of(row) for row in rows]})

    def begin_audit(self, audit: Audit) -> None:
        """Store an audit, in place of any before it."""
        self._append({"type": "audit", "rows": [self._keys.key_of(d.row) for d in audit.draws], **audit_to_json(audit)})
        self.audit = audit

    def _about(self, row: int, who: str | None) -> dict[str, Any]:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        return {"row": self._keys.key_of(row), "who": who, "time": time, "in_file": self._in_file(row)}

    def _in_file(self, row: int) -> dict[str, Any] | None:
        return label_to_json(self._given[row]) if row in self._given else None

    def _append(self, record: dict[str, Any]) -> None:
        records = [record] if self._columns_stored else [{"type": "columns", "columns": self._keys.columns}, record]
        with FileLock(f"{self.path}.lock"), open(self.path, "ab+", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            if size and file.read(1) != b"\n":  # The last write was cut off, and so was never confirmed.
                size = file.truncate(self.path.read_bytes().rfind(b"\n") + 1)
            content = "".join(json.dumps(line) + "\n" for line in ([] if size else [_HEADER]) + records).encode()
            try:
                while content:
                    content = content[file.write(content) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
        self._columns_stored = True

    def _records(self) -> list[dict[str, Any]]:
        lines = self.path.read_bytes().split(b"\n")[:-1] if self.path.exists() else []
        records = []
        for number, line in enumerate(lines, 1):
            try:
                records += [dict(json.loads(line))] if line.strip() else []
            except (ValueError, TypeError):
                raise ValueError(f"line {number} of {self.path} is damaged; mend or remove that line") from None
        if records and records[0] != _HEADER:
            raise ValueError(f"{self.path} does not begin with {json.dumps(_HEADER)}; did a later version write it?")
        return records[1:]

    def _replay(self, given: Sequence[Entry]) -> list[Entry]:
        answers: dict[tuple[int, str | None], Hashable] = {(entry.row, entry.who): entry.label for entry in given}
        keys, readers, order, lost = self._keys, {str(self._keys.columns): self._keys}, dict[int, int](), set()
        for record in self._records():
            if record["type"] == "columns":
                keys = readers.setdefault(str(record["columns"]), TableKeys(self._data, record["columns"]))
            elif record["type"] == "audit":
                self._restore_audit(record, [keys.find(known) for known in record["rows"]])
            elif record["type"] == "asked":
                for row in (row for row in map(keys.find, record["rows"]) if row is not None):
                    order.setdefault(row, len(order))
            elif (row := keys.find(record["row"])) is None:
                (lost.add if record["type"] == "answer" else lost.discard)(str((record["row"], record["who"])))
            elif record["who"] is None and self._in_file(row) not in (None, record["in_file"]):
                continue  # The user's own file has been given another label since.
            elif record["type"] == "forget":
                answers.pop((row, record["who"]), None)
            else:
                answers[row, record["who"]] = label_from_json(record)
                order.setdefault(row, len(order))
        if lost:
            self.notes.append(
                f"{len(lost):,} answers in {self.path.name} are not used, as their rows are gone or have changed. They stay in that file."
            )
        entries = [Entry(row, label, who) for (row, who), label in answers.items()]
        if from_here := len(set(entries) - set(given)):
            self.notes.append(f"{from_here:,} answers come from {self.path.name}.")
        # Answers of unknown order come first, and the irrelevant ones first of all, which makes a recall test cautious.
        return sorted(entries, key=lambda e: order.get(e.row, -2 if isinstance(e.label, Answer) else -1))

    def _restore_audit(self, record: dict[str, Any], rows: list[int | None]) -> None:
        audit, kept = audit_from_json(record), rows.index(None) if None in rows else len(rows)
        if kept < len(rows):
            self.notes.append(f"The audit ends after {kept:,} rows, as the next that it drew is gone or has changed.")
        draws = tuple(draw._replace(row=row) for draw, row in zip(audit.draws[:kept], rows, strict=False))  # type: ignore[arg-type]
        self.audit = audit._replace(draws=draws)
