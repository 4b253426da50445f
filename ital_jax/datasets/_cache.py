"""The cache of data sets: one `.npz` file for each."""

import hashlib
import os
import tarfile
import zipfile
from pathlib import Path

import numpy as np

from ital_jax._storage import cache_folder, replacing
from ital_jax.datasets._formats import Dataset
from ital_jax.datasets._sources import SOURCES


def load(name: str) -> Dataset:
    """The data set in `$ITAL_DATA/<name>.npz`. One of `SOURCES` that is not there is downloaded, checked and stored."""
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


def _fetch(name: str, file: str, folder: Path) -> Path:
    import pooch  # In a notebook its progress bar warns on import, and most runs download nothing.

    source = SOURCES[name]
    url, digest = source.url + file, source.files[file]
    try:
        path = Path(pooch.retrieve(url, None if source.signed else digest, fname=file, path=folder))
        if source.signed and hashlib.sha256(source.signed(path)).hexdigest() != digest:
            raise ValueError("its SHA-256 is not the published one")
    except (OSError, ValueError, KeyError, EOFError, tarfile.TarError) as error:
        cause = str(error).splitlines()[0][:160]
        raise OSError(f"could not get {name}: download {url} and put it at {folder / file} ({cause})") from error
    return path
