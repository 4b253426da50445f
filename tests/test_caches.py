"""The caches of features, compiled code and pretrained models."""

import os
import subprocess
import sys
from pathlib import Path

import huggingface_hub as hub
import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ital_jax import features
from ital_jax._traces import TraceStore
from ital_jax.features import _cache, _graph
from ital_jax.features._download import Pretrained, read_pretrained

VALUES = np.arange(2000.0)
MODEL = Pretrained("maker/model", "0" * 40)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(_cache, "cache_folder", lambda: tmp_path)
    return tmp_path / "features"


def never(*_, **__):
    pytest.fail("this should have come from the cache")


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:500], lambda b: b"words", lambda b: b[:900] + b"\xff" + b[901:]]
)
def test_a_damaged_entry_is_replaced(folder, damage):
    features.cached("recipe", b"input", VALUES.copy)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert_array_equal(features.cached("recipe", b"input", VALUES.copy), VALUES)
    assert_array_equal(features.cached("recipe", b"input", never), VALUES)


def test_features_do_not_need_the_cache(folder):
    folder.write_text("a file in the folder's place")
    assert_array_equal(features.cached("recipe", b"input", VALUES.copy), VALUES)


def test_the_least_recently_used_features_go_first(folder, monkeypatch):
    monkeypatch.setattr(_cache, "_MOST_BYTES", 60_000)
    monkeypatch.setattr(_cache, "_bytes_until_trim", 0)
    features.cached("in use", b"", VALUES.copy)
    for index in range(6):
        for entry in folder.iterdir():
            os.utime(entry, (entry.stat().st_mtime - 60,) * 2)
        features.cached("in use", b"", never)
        features.cached(str(index), b"", VALUES.copy)
    assert 40_000 < sum(entry.stat().st_size for entry in folder.iterdir()) <= 60_000


@pytest.mark.skipif(sys.platform != "linux", reason="the cache is moved with XDG_CACHE_HOME")
def test_compiled_code_heals_is_trimmed_and_is_not_needed(tmp_path):
    def run():
        program = (
            "from ital_jax.cli._process import cache_compilations; cache_compilations();"
            "import jax; print(jax.jit(lambda x: x + 1)(2))"
        )
        environment = {name: value for name, value in os.environ.items() if "_CACHE" not in name}
        environment |= {"XDG_CACHE_HOME": str(tmp_path), "JAX_PLATFORMS": "cpu"}
        done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
        assert (done.stdout, done.stderr) == ("3\n", "")

    folder = tmp_path / "ital_jax" / "compiled"
    folder.parent.mkdir()
    folder.touch()
    run()
    folder.unlink()
    run()
    (entry,) = folder.glob("*-cache")
    entry.write_bytes(b"damaged")
    with (folder / "old-cache").open("wb") as file:
        file.truncate(10**9)
    os.utime(folder / "old-cache", (0, 0))
    run()
    assert list(folder.glob("*-cache")) == [entry] and entry.stat().st_size > 100


def test_a_stored_trace_gives_the_same_result_without_tracing_and_heals(tmp_path):
    traced = []

    def scaled(x, power):
        traced.append(power)
        return {"value": x["a"] ** power, "nothing": None}

    def call(power, size=3):
        return TraceStore(tmp_path).call(scaled, jax.jit, {"power": power}, {"x": {"a": VALUES[:size]}})

    assert [call(power)["value"].tolist() for power in (2, 3, 2)] == [[0, 1, 4], [0, 1, 8], [0, 1, 4]]
    assert call(2, size=2)["value"].tolist() == [0, 1] and traced == [2, 3, 2]
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes()[:-9] + b"x" * 9)
    assert call(3)["value"].tolist() == call(3)["value"].tolist() == [0, 1, 8] and traced == [2, 3, 2, 3]


def test_a_command_keeps_the_graph_of_its_pool(folder, monkeypatch):
    monkeypatch.setattr(_graph, "_WORTH_KEEPING", 10)
    points = np.random.default_rng(0).normal(size=(150, 3)).astype(np.float32)
    kernel = features.neighbour_graph(points).kernel
    assert not folder.exists() and np.array_equal(kernel, kernel.T)
    monkeypatch.setenv("ITAL_KEEP_WORK", "1")
    assert features.neighbour_graph(points[1:]).kernel.shape == (149, 149)
    features.neighbour_graph(points)
    monkeypatch.setattr(_graph, "_diffusion_kernel", never)
    assert_array_equal(features.neighbour_graph(points).kernel, kernel)


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    path = tmp_path / "models--maker--model" / "snapshots" / MODEL.revision / "weights"
    path.parent.mkdir(parents=True)
    return path


def read_number(path):
    return int(Path(path).read_text())


def test_a_stored_model_needs_no_network(stored, monkeypatch):
    stored.write_text("7")
    monkeypatch.setattr(hub, "get_hf_file_metadata", never)
    monkeypatch.setattr(hub, "hf_hub_download", never)
    assert read_pretrained(MODEL, "weights", read_number) == 7


def test_a_damaged_model_is_downloaded_again(stored, monkeypatch):
    def download(name, file, revision, force_download):
        assert (name, revision) == MODEL and force_download
        stored.write_text("7")
        return stored

    stored.write_text("damaged")
    monkeypatch.setattr(hub, "get_hf_file_metadata", lambda *_, **__: None)
    monkeypatch.setattr(hub, "hf_hub_download", download)
    assert read_pretrained(MODEL, "weights", read_number) == 7


def test_a_failed_download_is_one_line_that_names_the_model(stored, monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError("no route\nand much more")

    monkeypatch.setattr(hub, "get_hf_file_metadata", unreachable)
    with pytest.raises(features.DownloadError, match=r"\A.*maker/model.*try again online.*\Z"):
        read_pretrained(MODEL, "weights", read_number)
