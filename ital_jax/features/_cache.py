"""Features that are slow to compute, kept on disk under a digest of what they were computed from."""

import hashlib
import io
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ital_jax._storage import BLOCK_BYTES, cache_folder, replacing, trim_cache

_MOST_BYTES = 2 * 10**9
_CHECKSUM_BYTES = 4
_CHARACTERS_AT_ONCE = 200_000  # Each part is stored before the next is begun, so that an interruption loses little.
_bytes_until_trim = 0  # Trimming lists the whole folder, so it follows the first write and then only a few others.


def cached(recipe: str, content: bytes | memoryview, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """The result of `compute`, from the cache on disk if it is there and whole.

    A damaged entry is computed and stored again. If the cache cannot be written, the result is just not kept.

    Args:
        recipe: Names the computation, with every setting that changes its result.
        content: The computation's input.
        compute: Computes the array.

    Returns:
        The array.
    """
    digest = hashlib.sha256(recipe.encode())
    digest.update(content)
    path = cache_folder() / "features" / digest.hexdigest()
    features = _read(path)
    if features is None:
        features = compute()
        with suppress(OSError, ValueError):
            _write(path, features)
    return features


def cached_rows(recipe: str, texts: list[str], width: int, compute: Callable[[list[str]], np.ndarray]) -> np.ndarray:
    """A row of `width` floats for each text. `compute` is given only those texts whose rows are not in the cache.

    A recipe's rows share one SQLite file, since a file for each would take longer to write than to compute.
    """
    path = cache_folder() / "features" / f"{hashlib.sha256(recipe.encode()).hexdigest()}.sqlite"
    keys = {text: hashlib.sha256(text.encode(errors="surrogatepass")).digest() for text in texts}
    rows: dict[str, np.ndarray] = {}
    with _database(path) as database:
        for text, key in keys.items():
            for row, checksum in database.execute("SELECT row, checksum FROM rows WHERE key = ?", (key,)):
                if isinstance(row, bytes) and _checksum(row) == checksum:
                    rows[text] = np.frombuffer(row, np.float32)
    missing = sorted((text for text in keys if text not in rows), key=len)  # Alike lengths need less padding.
    for some in _in_parts(missing):
        rows.update(zip(some, np.asarray(compute(some), np.float32), strict=True))
        with _database(path) as database:
            entries = [(keys[text], row := rows[text].tobytes(), _checksum(row)) for text in some]
            database.executemany("INSERT OR REPLACE INTO rows VALUES (?, ?, ?)", entries)
    if missing:
        trim_cache(path.parent, _MOST_BYTES)
    return np.array([rows[text] for text in texts], np.float32).reshape(len(texts), width)


def _in_parts(texts: list[str]) -> Iterator[list[str]]:
    """Runs of the texts with about equal numbers of characters, under a progress bar."""
    ends = np.cumsum([len(text) + 1 for text in texts])
    parts = np.split(np.array(texts, object), np.flatnonzero(np.diff(ends // _CHARACTERS_AT_ONCE)) + 1) if texts else []
    for part in tqdm(parts, "Embedding text", unit="part", disable=None, leave=False, delay=1):
        yield part.tolist()


@contextmanager
def _database(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction. A cache that is damaged or cannot be written raises nothing, and a damaged one is deleted."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        os.utime(path)
    try:
        database = sqlite3.connect(path)
    except sqlite3.Error:
        database = sqlite3.connect(":memory:")
    try:
        with closing(database), database:
            with suppress(sqlite3.Error):  # The caller's own statement then fails too.
                database.execute("CREATE TABLE IF NOT EXISTS rows (key BLOB PRIMARY KEY, row BLOB, checksum BLOB)")
            yield database
    except sqlite3.OperationalError:  # It is locked, read-only or full.
        pass
    except sqlite3.DatabaseError:
        with suppress(OSError):
            path.unlink()


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def _read(path: Path) -> np.ndarray | None:
    """An entry is a `.npy` file followed by its checksum, since NumPy would not notice changed values."""
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    content = memoryview(entry)[:-_CHECKSUM_BYTES]
    if not content or _checksum(content) != entry[-_CHECKSUM_BYTES:]:
        return None
    with suppress(OSError):
        os.utime(path)  # Entries that are in use are the last to be trimmed.
    return np.load(io.BytesIO(entry))


def _write(path: Path, features: np.ndarray) -> None:
    global _bytes_until_trim
    if features.nbytes > _MOST_BYTES:
        return
    np.save(entry := io.BytesIO(), features)
    entry.write(_checksum(entry.getbuffer()))
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with replacing(path) as partial:
        partial.write_bytes(entry.getbuffer())
    _bytes_until_trim -= max(entry.tell(), BLOCK_BYTES)
    if _bytes_until_trim < 0:
        _bytes_until_trim = _MOST_BYTES // 20
        trim_cache(path.parent, _MOST_BYTES - _bytes_until_trim)
