"""Where the package keeps things, and how it writes them."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

KEEP_WORK = "ITAL_KEEP_WORK"  # In the environment, so that a sweep's workers inherit it.
BLOCK_BYTES = 4096  # The least room that a file takes on most disks.


def cache_folder() -> Path:
    return platformdirs.user_cache_path("ital_jax")


def keeps_work() -> bool:
    """Whether this is a command, which will be run again, and so keeps traces and the pool's graph in the cache."""
    return KEEP_WORK in os.environ


def trim_cache(folder: Path, most_bytes: int) -> None:
    """Delete the least recently used files of `folder` until the rest fit. What cannot be deleted stays."""
    files = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):  # Another process may be trimming too.
                status = entry.stat(follow_symlinks=False)
                files.append((max(status.st_atime, status.st_mtime), max(status.st_size, BLOCK_BYTES), entry.path))
    for _, size, path in sorted(files, reverse=True):
        most_bytes -= size
        if most_bytes < 0:
            with suppress(OSError):
                os.unlink(path)


def check_replaceable(path: Path) -> None:
    """Refuse a folder, a device, a pipe or a loop of links: a new file in its place would destroy it."""
    if (path.exists() and not path.is_file()) or os.path.islink(os.path.realpath(path)):
        raise ValueError(f"cannot write {path}: it exists and is not a regular file")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file that replaces `path` once it is whole, so that a crash leaves the old file or the new."""
    check_replaceable(path)
    path = path.resolve()
    partial = path.with_name(f".{secrets.token_hex(4)}.{path.name[-50:]}")  # The whole name might not fit.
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


def read_record(path: Path, kind: str, version: int, oldest: int | None = None) -> dict[str, Any]:
    """The fields of such JSON, whose version must be `version`, or from `oldest` up to it."""
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise ValueError(f"{path} is not an {kind} file: {error}") from None
    if not isinstance(record, dict) or record.pop("format", None) != kind:
        raise ValueError(f"{path} is not an {kind} file")
    if (found := record.pop("version", None)) not in range(oldest or version, version + 1):
        raise ValueError(f"{path} has format version {found}, and this ital_jax reads version {version}; upgrade it")
    return record
