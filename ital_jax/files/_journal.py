"""The file beside a pool that holds what the commands must remember: answers, an audit, and the order of a search.

It is JSON Lines, and is only ever added to. `docs/formats.md` states the format.
"""

import json
import os
import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from ital_jax.files._data import Data
from ital_jax.files._row_keys import PictureKeys, TableKeys
from ital_jax.learner import Answer, Audit, Entry, audit_from_json, audit_to_json, label_from_json, label_to_json
from ital_jax.tables import folded

_HEADER = {"format": "ital answers", "version": 1}


def journal_path(pool: Path, label: str) -> Path:
    """Where the answers for one column of labels are kept, such as `pool.csv.species.ital.jsonl`."""
    pool = Path(os.path.abspath(pool))
    name = re.sub(r"[^\w-]+", "_", folded(label))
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
        losses: Sentences on what is stored but cannot be used, because its rows are gone.
        notes: What the user should know: the losses, and how many answers come from the journal.

    Raises:
        ValueError: If the journal is damaged, or a later version wrote it.
    """

    def __init__(self, pool: Path, label: str, data: Data, given: Sequence[Entry]) -> None:
        self.path, self.notes, self.losses = journal_path(pool, label), list[str](), list[str]()
        self.audit: Audit | None = None
        self._data, self._given = data, {(entry.row, entry.who): entry.label for entry in given}
        self._keys = PictureKeys(pool, data.pictures.names) if data.pictures else TableKeys(data)
        self._written_to: int | None = None  # the file's size after our last record
        self.entries = self._replay(given)

    def prepare(self) -> None:
        """Compute the rows' keys now, so that the first answer is stored as quickly as the others."""
        self._keys.key_of(0)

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
        return {"row": self._keys.key_of(row), "who": who, "time": time, "in_file": self._in_file(row, who)}

    def _in_file(self, row: int, who: str | None) -> dict[str, Any] | None:
        return label_to_json(self._given[row, who]) if (row, who) in self._given else None

    def _append(self, record: dict[str, Any]) -> None:
        with FileLock(f"{self.path}.lock"), open(self.path, "ab+", buffering=0) as file:
            size, lines = file.seek(0, os.SEEK_END), [json.dumps(record)]
            if size != self._written_to:  # Another command may have written since, and hashed other columns.
                lines.insert(0, json.dumps({"type": "columns", "columns": self._keys.columns}))
                file.seek(0)
                whole = _without_torn_end(file.read())
                size = file.truncate(len(whole))
                lines = [json.dumps(_HEADER)] * (not whole.strip()) + lines
                lines = [""] * (whole[-1:] not in (b"", b"\n")) + lines
            content = "".join(f"{line}\n" for line in lines).encode()
            try:
                while content:
                    content = content[file.write(content) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
            self._written_to = file.seek(0, os.SEEK_END)
        if not size:
            _sync_folder(self.path.parent)

    def _records(self) -> list[tuple[int, dict[str, Any]]]:
        """Each record after the header, with the number of its line."""
        lines = _without_torn_end(self.path.read_bytes()).split(b"\n") if self.path.exists() else []
        records = []
        for number, line in enumerate(lines, 1):
            try:
                records += [(number, dict(json.loads(line)))] if line.strip() else []
            except (ValueError, TypeError):
                raise self._damage(number) from None
        if records and records[0][1] != _HEADER:
            raise ValueError(f"{self.path} does not begin with {json.dumps(_HEADER)}; did a later version write it?")
        return records[1:]

    def _damage(self, line: int) -> ValueError:
        return ValueError(f"line {line} of {self.path} is damaged; mend or remove that line")

    def _replay(self, given: Sequence[Entry]) -> list[Entry]:
        answers: dict[tuple[int, str | None], Hashable] = dict(self._given)
        keys, readers, lost = self._keys, {str(self._keys.columns): self._keys}, set[str]()
        order: dict[int, None] = {}  # the rows as they came up
        spellings = {folded(name): name for entry in given for name in _classes(entry.label)}
        audit: tuple[Audit, list[int | None]] | None = None
        for line, record in self._records():
            try:
                if record["type"] == "columns":
                    keys = readers.setdefault(str(record["columns"]), TableKeys(self._data, dict(record["columns"])))
                elif record["type"] == "audit":
                    audit = audit_from_json(record), [keys.find(known) for known in record["rows"]]
                elif record["type"] == "asked":
                    order |= {asked: None for asked in map(keys.find, record["rows"]) if asked is not None}
                elif record["type"] not in ("answer", "forget"):
                    raise self._damage(line)
                elif (row := keys.find(record["row"])) is None:
                    (lost.add if record["type"] == "answer" else lost.discard)(str((record["row"], record["who"])))
                elif self._in_file(row, record["who"]) not in (None, record["in_file"]):
                    order.setdefault(row)  # The user's own file has been given another label since.
                elif record["type"] == "forget":
                    answers.pop((row, record["who"]), None)
                    if all(answered != row for answered, _ in answers):
                        order.pop(row, None)
                else:
                    answers[row, record["who"]] = _respelt(label_from_json(record), spellings)
                    order.setdefault(row)
            except (AttributeError, KeyError, IndexError, OverflowError, TypeError, ValueError):
                raise self._damage(line) from None
        if lost:
            count = "1 answer is" if len(lost) == 1 else f"{len(lost):,} answers are"
            self.losses.append(
                f"{count} not used, as the pool has no such rows any more. Nothing is removed from {self.path.name}."
            )
        if audit:
            self._restore_audit(*audit)
        entries = [Entry(row, label, who) for (row, who), label in answers.items()]
        self.notes += self.losses
        if from_here := len(set(entries) - set(given)):
            self.notes.append(
                f"{from_here:,} {'answer comes' if from_here == 1 else 'answers come'} from {self.path.name}."
            )
        # Answers of unknown order come first, and the irrelevant ones first of all, which makes a recall test cautious.
        places = {row: place for place, row in enumerate(order)}
        return sorted(entries, key=lambda e: places.get(e.row, -2 if isinstance(e.label, Answer) else -1))

    def _restore_audit(self, audit: Audit, rows: list[int | None]) -> None:
        kept = rows.index(None) if None in rows else len(rows)
        if kept < len(rows):
            self.losses.append(f"The audit ends after {kept:,} rows, as the next that it drew is gone or has changed.")
        draws = tuple(draw._replace(row=row) for draw, row in zip(audit.draws[:kept], rows, strict=False))  # type: ignore[arg-type]
        self.audit = audit._replace(draws=draws)


def _without_torn_end(content: bytes) -> bytes:
    """Drop a last line that was cut off, and so was never confirmed. One that only lacks its newline stays."""
    end = content.rfind(b"\n") + 1
    try:
        json.loads(content[end:])
    except ValueError:
        return content[:end]
    return content


def _sync_folder(folder: Path) -> None:
    """Make a new file's name survive a power cut. Windows and some network drives cannot, and do not need to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _classes(label: Hashable) -> list[str]:
    return [name for name in (label if isinstance(label, frozenset) else [label]) if isinstance(name, str)]


def _respelt(label: Hashable, spellings: dict[str, str]) -> Hashable:
    """The label with each class spelt as in the user's file, or else as it first was."""
    names = [spellings.setdefault(folded(name), name) for name in _classes(label)]
    return frozenset(names) if isinstance(label, frozenset) else names[0] if names else label
