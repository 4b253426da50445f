"""The publishers' file formats. Each parser takes the downloaded files in the order of their source."""

import gzip
import io
import tarfile
import zipfile
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from scipy.io import loadmat

_IDX_PARTS = [f"{split}-{part}-ubyte.gz" for split in ("train", "test") for part in ("images-idx3", "labels-idx1")]


class Dataset(NamedTuple):
    """Images are `[N, height, width, channels]`, and labels count from 0."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


def _idx(compressed: bytes) -> np.ndarray:
    data = gzip.decompress(compressed)
    shape = np.frombuffer(data, ">u4", count=data[3], offset=4)
    values = np.frombuffer(data, np.uint8, offset=4 + shape.nbytes).reshape(shape)
    return values[..., None] if values.ndim == 3 else values


def mnist(*files: Path) -> Dataset:
    return Dataset(*(_idx(file.read_bytes()) for file in files))


def emnist(archive: Path) -> Dataset:
    with zipfile.ZipFile(archive) as members:
        parts = [_idx(members.read(f"gzip/emnist-balanced-{part}")) for part in _IDX_PARTS]
    return Dataset(*(part.swapaxes(1, 2) if part.ndim == 4 else part for part in parts))


def cifar10(archive: Path) -> Dataset:
    def split(members: tarfile.TarFile, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
        data = b"".join(_member(members, f"cifar-10-batches-bin/{name}.bin").read() for name in names)
        records = np.frombuffer(data, np.uint8).reshape(-1, 3073)
        return records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0]

    with tarfile.open(archive) as members:
        return Dataset(*split(members, [f"data_batch_{i}" for i in range(1, 6)]), *split(members, ["test_batch"]))


def svhn(*files: Path) -> Dataset:
    splits = [loadmat(file) for file in files]
    return Dataset(*(part for split in splits for part in (np.moveaxis(split["X"], 3, 0), split["y"][:, 0] % 10)))


def usps_matrices(archive: Path) -> bytes:
    with tarfile.open(archive) as members:
        return _member(members, "usps_resampled/usps_resampled.mat").read()


def usps(archive: Path) -> Dataset:
    matrices = loadmat(io.BytesIO(usps_matrices(archive)))

    def split(name: str) -> tuple[np.ndarray, np.ndarray]:
        images = matrices[f"{name}_patterns"].T.reshape(-1, 16, 16, 1).astype(np.float32)
        return images, matrices[f"{name}_labels"].argmax(0).astype(np.uint8)

    return Dataset(*split("train"), *split("test"))


def _member(members: tarfile.TarFile, name: str) -> IO[bytes]:
    file = members.extractfile(name)
    if file is None:
        raise ValueError(f"{name} in {members.name!s} is not a file")
    return file
