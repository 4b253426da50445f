"""The cache of data sets: one `.npz` file for each."""

import hashlib
import os
import sys
import tarfile
import time
import zipfile
from pathlib import Path

import numpy as np

from ital_jax._storage import cache_folder, replacing
from ital_jax.datasets._formats import Dataset
from ital_jax.datasets._sources import SOURCES, Source

_PAUSES = (0, 1, 3)  # The seconds to wait before each attempt at a download.


def load(name: str) -> Dataset:
    """The data set in `$ITAL_DATA/<name>.npz`. One of `SOURCES` that is not there is downloaded, checked and stored.

    Args:
        name: The set's name.

    Returns:
        Its training and test arrays.

    Raises:
        ValueError: If there is no such set, or its file is damaged. A download that fails raises an `OSError`.
    """
    path = Path(os.environ.get("ITAL_DATA") or cache_folder() / "data").expanduser() / f"{name}.npz"
    if not path.exists():
        if name not in SOURCES:
            raise ValueError(f"there is no {path}, and only these can be downloaded: {', '.join(SOURCES)}")
        dataset = SOURCES[name].parse(*(_fetch(name, file, path.parent / name) for file in SOURCES[name].files))
        with replacing(path) as partial:
            np.savez_compressed(partial, **dataset._asdict())
    try:
        with np.load(path) as arrays:
            return Dataset(*(arrays[field] for field in Dataset._fields))
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is not a whole .npz of {', '.join(Dataset._fields)}; delete it") from error


def _is_published(path: Path, source: Source, file: str) -> bool:
    """Whether `path` holds the source's `file`, and not an error page or a part of it."""
    try:
        content = source.signed(path) if source.signed else path.read_bytes()
    except (OSError, ValueError, KeyError, EOFError, tarfile.TarError):
        return False
    return hashlib.sha256(content).hexdigest() == source.files[file]


def _fetch(name: str, file: str, folder: Path) -> Path:
    """The path of one of a set's files. A download gets that name only once it has passed the check."""
    source, path = SOURCES[name], folder / file
    if _is_published(path, source, file):
        return path
    import pooch  # In a notebook its progress bar warns on import, and most runs download nothing.

    url = source.url + file
    folder.mkdir(parents=True, exist_ok=True)
    for attempt, pause in enumerate(_PAUSES):
        time.sleep(pause)
        print(f"Downloading {url}{' again' if attempt else ''}", file=sys.stderr)
        try:
            with replacing(path) as partial:
                pooch.HTTPDownloader(progressbar=True, chunk_size=2**16)(url, partial, None)
                if not _is_published(partial, source, file):
                    raise OSError("its SHA-256 is not the published one")
            return path
        except OSError as error:
            failure = error
    cause = str(failure).partition("\n")[0][:160]
    raise OSError(f"could not get {name}: download {url} and put it at {path} ({cause})") from failure
