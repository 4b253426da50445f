"""A learner's file. See `docs/formats.md`."""

import hashlib
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ital_jax._storage import read_record, write_record
from ital_jax.learner._auditing import Audit, Draw
from ital_jax.learner._log import Answer, Entry

_KIND, _VERSION = "ital learner", 2


def fingerprint(data: Any) -> str | None:
    """A digest of the values as the user gave them, which does not depend on how they are encoded."""
    if data is None:
        return None
    if isinstance(data, pd.DataFrame | pd.Series):
        content = data.to_csv(index=False, lineterminator="\n").encode()
    elif sparse.issparse(data):
        rows = data.tocsr().sorted_indices()
        content = np.concatenate([rows.indptr, rows.indices, rows.data], dtype="<f8").tobytes()
    else:
        content = np.ascontiguousarray(data, "<f4").data
    return hashlib.sha256(content).hexdigest()


def label_to_json(label: Hashable) -> dict[str, Any]:
    """An answer as values that JSON can hold.

    Args:
        label: A class, a number, a set of classes, `IRRELEVANT` or `SKIP`.

    Returns:
        `{"label": ...}`, with a set as a list, or `{"answer": ...}` for irrelevant and skip.
    """
    if isinstance(label, Answer):
        return {"answer": label.value}
    return {"label": sorted(label, key=str) if isinstance(label, frozenset) else label}


def label_from_json(fields: dict[str, Any]) -> Hashable:
    """Read an answer that was stored as JSON.

    Args:
        fields: What `label_to_json` gave.

    Returns:
        The answer.
    """
    label = fields["label"] if "label" in fields else Answer(fields["answer"])
    return frozenset(label) if isinstance(label, list) else label


def audit_to_json(audit: Audit) -> dict[str, Any]:
    """An audit as values that JSON can hold.

    Args:
        audit: The audit.

    Returns:
        Its fields by name.
    """
    draws = [draw._replace(guess=label_to_json(draw.guess)) for draw in audit.draws]  # type: ignore[arg-type]
    return audit._asdict() | {"draws": draws, "classes": [*map(label_to_json, audit.classes)]}


def audit_from_json(fields: dict[str, Any]) -> Audit:
    """Read an audit that was stored as JSON.

    Args:
        fields: What `audit_to_json` gave.

    Returns:
        The audit.
    """
    draws = tuple(Draw(*draw)._replace(guess=label_from_json(draw[3])) for draw in fields["draws"])
    classes, totals = tuple(map(label_from_json, fields["classes"])), tuple(map(tuple, fields["totals"]))
    return Audit(fields["labels"], fields["size"], draws, classes, totals)


def _entry_to_json(entry: Entry) -> dict[str, Any]:
    return {"row": entry.row, **label_to_json(entry.label), **({} if entry.who is None else {"who": entry.who})}


def write(path: Path, about: dict[str, Any], log: list[Entry]) -> None:
    write_record(path, _KIND, _VERSION, {**about, "answers": [_entry_to_json(entry) for entry in log]})


def read(path: Path) -> tuple[dict[str, Any], list[Entry]]:
    """The fingerprints and the settings, and the log. Version 1 differs only in having fewer settings and no names."""
    about = read_record(path, _KIND, _VERSION, oldest=1)
    try:
        log = [Entry(fields["row"], label_from_json(fields), fields.get("who")) for fields in about["answers"]]
        return {name: about[name] for name in ("pool", "target", "settings")} | about, log
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from None
