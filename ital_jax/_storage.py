"""Where the package keeps things, and how it writes them."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs


def cache_folder() -> Path:
    return platformdirs.user_cache_path("ital_jax")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file that replaces `path` once it is whole, so that a crash leaves the old file or the new."""
    path = path.resolve()
    partial = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        if path.exists():
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_record(path: Path, kind: str, version: int, fields: dict[str, Any]) -> None:
    """Store JSON that names its own format."""
    with replacing(path) as partial:
        partial.write_text(json.dumps({"format": kind, "version": version, **fields}) + "\n", encoding="utf-8")


def read_record(path: Path, kind: str, version: int) -> dict[str, Any]:
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise ValueError(f"{path} is not an {kind} file: {error}") from None
    if not isinstance(record, dict) or record.pop("format", None) != kind:
        raise ValueError(f"{path} is not an {kind} file")
    if (found := record.pop("version", None)) != version:
        raise ValueError(f"{path} has format version {found}, and this ital_jax reads version {version}; upgrade it")
    return record
