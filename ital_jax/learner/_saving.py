"""A learner's file. See `docs/formats.md`."""

import hashlib
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np

from ital_jax._storage import read_record, write_record
from ital_jax.learner._answers import Answer

_KIND, _VERSION = "ital learner", 1


def fingerprint(data: Any) -> str:
    """A digest of the values as the user gave them, which does not depend on how they are encoded."""
    if hasattr(data, "columns"):
        content = data.to_csv(index=False, lineterminator="\n").encode()
    elif hasattr(data, "tocsr"):
        rows = data.tocsr().sorted_indices()
        content = np.concatenate([rows.indptr, rows.indices, rows.data], dtype="<f8").tobytes()
    else:
        content = np.ascontiguousarray(data, "<f4").data
    return hashlib.sha256(content).hexdigest()


def write(path: Path, about: dict[str, Any], answers: dict[int, Hashable]) -> None:
    entries = [
        {"row": row, "answer": label.value} if isinstance(label, Answer) else {"row": row, "label": label}
        for row, label in answers.items()
    ]
    write_record(path, _KIND, _VERSION, {**about, "answers": entries})


def read(path: Path) -> tuple[dict[str, Any], dict[int, Hashable]]:
    about = read_record(path, _KIND, _VERSION)
    return about, {
        entry["row"]: entry["label"] if "label" in entry else Answer(entry["answer"]) for entry in about.pop("answers")
    }
