"""A learner's file. See `docs/formats.md`."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ital_jax._storage import read_record, write_record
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


def entry_to_json(entry: Entry) -> dict[str, Any]:
    label = sorted(entry.label, key=str) if isinstance(entry.label, frozenset) else entry.label
    answer = {"answer": label.value} if isinstance(label, Answer) else {"label": label}
    return {"row": entry.row, **answer, **({} if entry.who is None else {"who": entry.who})}


def entry_from_json(fields: dict[str, Any]) -> Entry:
    label = fields["label"] if "label" in fields else Answer(fields["answer"])
    return Entry(fields["row"], frozenset(label) if isinstance(label, list) else label, fields.get("who"))


def write(path: Path, about: dict[str, Any], log: list[Entry]) -> None:
    write_record(path, _KIND, _VERSION, {**about, "answers": [entry_to_json(entry) for entry in log]})


def read(path: Path) -> tuple[dict[str, Any], list[Entry]]:
    """The fingerprints and the settings, and the log. Version 1 differs only in having fewer settings and no names."""
    about = read_record(path, _KIND, _VERSION, oldest=1)
    try:
        log = [entry_from_json(fields) for fields in about["answers"]]
        return {name: about[name] for name in ("pool", "target", "settings")} | about, log
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from None
