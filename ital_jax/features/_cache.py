"""Features that are slow to compute, kept on disk under a digest of what they were computed from."""

import hashlib
import io
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from ital_jax._storage import BLOCK_BYTES, cache_folder, replacing, trim_cache

_MOST_BYTES = 2 * 10**9
_CHECKSUM_BYTES = 4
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


def _checksum(content: memoryview) -> bytes:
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
