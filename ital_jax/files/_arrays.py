"""NumPy's files. Nothing is ever unpickled."""

import zipfile
from pathlib import Path

import numpy as np

SUFFIXES = (".npy", ".npz")


def read_array(path: Path, name: str | None) -> np.ndarray:
    """The array in a `.npy` file, or the only one in a `.npz` file, or the one with this `name`."""
    try:
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return stored
        with stored:
            names = stored.files
            if name in names or (name is None and len(names) == 1):
                return stored[name or names[0]]
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise ValueError(
            f"{path} is not a whole NumPy file of plain numbers; pickled objects are never loaded"
        ) from None
    raise ValueError(f"{path} holds the arrays {', '.join(names)}; choose one with --key")
