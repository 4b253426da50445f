"""Downloads and parsers, against a loopback server with tiny files in the publishers' formats."""

import functools
import gzip
import hashlib
import http.server
import io
import struct
import tarfile
import threading
import types
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from ital_jax import IRRELEVANT, datasets
from ital_jax.datasets import _cache


def tiny(side, channels):
    random = np.random.default_rng(0)
    images = random.integers(0, 256, (15, side, side, channels), np.uint8)
    return datasets.Dataset(images[:10], np.arange(10, dtype=np.uint8), images[10:], np.uint8([3, 0, 9, 1, 1]))


def idx(array):
    return gzip.compress(struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes())


def mat(**arrays):
    savemat(file := io.BytesIO(), arrays)
    return file.getvalue()


def tar(members, compression):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def mnist_files():
    data = tiny(28, 1)
    return data, [idx(part.squeeze()) for part in data], None


def emnist_files():
    data = tiny(28, 1)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for split, x, y in (("train", *data[:2]), ("test", *data[2:])):
            archive.writestr(f"gzip/emnist-balanced-{split}-images-idx3-ubyte.gz", idx(x[..., 0].transpose(0, 2, 1)))
            archive.writestr(f"gzip/emnist-balanced-{split}-labels-idx1-ubyte.gz", idx(y))
    return data, [file.getvalue()], None


def cifar10_files():
    data = tiny(32, 3)

    def records(x, y):
        return b"".join(
            bytes([c]) + b"".join(image[..., i].tobytes() for i in range(3)) for image, c in zip(x, y, strict=True)
        )

    members = {f"data_batch_{i + 1}": records(*(part[2 * i : 2 * i + 2] for part in data[:2])) for i in range(5)}
    members["test_batch"] = records(*data[2:])
    return data, [tar({f"cifar-10-batches-bin/{name}.bin": part for name, part in members.items()}, "gz")], None


def svhn_files():
    data = tiny(32, 3)
    return data, [mat(X=np.stack(x, -1), y=np.where(y == 0, 10, y)[:, None]) for x, y in (data[:2], data[2:])], None


def usps_files():
    data = datasets.Dataset(*(np.float32(part / 127.5 - 1) if part.ndim == 4 else part for part in tiny(16, 1)))
    arrays = {}
    for split, x, y in (("train", *data[:2]), ("test", *data[2:])):
        arrays |= {f"{split}_patterns": x.reshape(-1, 256).T, f"{split}_labels": 2 * np.eye(10)[:, y] - 1}
    member = mat(**arrays)
    return data, [tar({"usps_resampled/usps_resampled.mat": member}, "bz2")], [member]


FILES = {
    "mnist": mnist_files,
    "fashion_mnist": mnist_files,
    "emnist": emnist_files,
    "cifar10": cifar10_files,
    "svhn": svhn_files,
    "usps": usps_files,
}


@pytest.fixture
def publish(tmp_path, monkeypatch):
    site = tmp_path / "site"
    site.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("ITAL_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(_cache, "_PAUSES", (0, 0, 0))

    def publish(name):
        data, contents, signed = FILES[name]()
        source, files = datasets.SOURCES[name], {}
        for file, content, checked in zip(source.files, contents, signed or contents, strict=True):
            (site / file).write_bytes(content)
            files[file] = hashlib.sha256(checked).hexdigest()
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setitem(datasets.SOURCES, name, source._replace(url=url, files=files))
        return data, [site / file for file in files]

    yield publish
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("name", datasets.SOURCES)
def test_a_set_is_downloaded_parsed_and_stored(name, publish, tmp_path):
    expected, _ = publish(name)
    for loaded, part in zip(datasets.load(name), expected, strict=True):
        assert_array_equal(loaded, part, strict=True)
    assert_array_equal(np.load(tmp_path / "cache" / f"{name}.npz")["x_test"], expected.x_test)


@pytest.mark.parametrize("name", ["cifar10", "usps"])
@pytest.mark.parametrize("fault", ["missing", "altered"])
def test_a_failed_download_says_which_file_to_put_where(name, fault, publish, tmp_path):
    expected, (file,) = publish(name)
    content, place = file.read_bytes(), tmp_path / "cache" / name / file.name
    file.unlink() if fault == "missing" else file.write_bytes(tar({"usps_resampled/usps_resampled.mat": b"?"}, "bz2"))
    with pytest.raises(OSError, match="put it at") as error:
        datasets.load(name)
    assert str(place) in str(error.value)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    place.write_bytes(content)
    assert_array_equal(datasets.load(name).y_test, expected.y_test)


@pytest.mark.parametrize("name", ["cifar10", "usps"])
def test_an_error_page_is_not_kept_and_the_download_is_tried_again(name, publish, tmp_path, monkeypatch, capsys):
    expected, (file,) = publish(name)
    page, place = b"<html>Busy</html>", tmp_path / "cache" / name / file.name
    place.parent.mkdir(parents=True)
    place.write_bytes(page)
    answers = iter([page, file.read_bytes()])
    monkeypatch.setattr(_cache, "time", types.SimpleNamespace(sleep=lambda _: file.write_bytes(next(answers))))
    assert_array_equal(datasets.load(name).y_test, expected.y_test)
    assert place.read_bytes() == file.read_bytes() != page
    assert "100%" in capsys.readouterr().err


def test_the_pool_the_target_and_the_test_set_share_no_image(tmp_path, monkeypatch):
    monkeypatch.setenv("ITAL_DATA", str(tmp_path))
    for offset, name in enumerate(["mnist", "fashion_mnist"]):
        x, y = np.arange(300).reshape(-1, 1, 1, 1) + 1000 * offset, np.arange(300) % 10
        np.savez(tmp_path / f"{name}.npz", x_train=x[:250], y_train=y[:250], x_test=x[250:], y_test=y[250:])
    task = datasets.task("mnist+fashion", size=100)
    assert len(np.unique(np.concatenate([task.pool, task.target, task.x_test]))) == 200 + 100 + 50
    assert [answer is IRRELEVANT for answer in task.answers] == (task.pool.ravel() >= 1000).tolist()
    assert [task.answers[row] for row in task.initial] == list(range(10))
