"""Streams, devices and hosts. Devices are fixed when JAX starts, so some tests run `on_devices.py` in a process."""

import json
import os
import socket
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import oracles
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import samples

from ital_jax import parallel, scores

SCRIPT = Path(__file__).with_name("on_devices.py")


def best(values, n):
    return np.argsort(-values, kind="stable")[:n]


@pytest.mark.parametrize(("size", "block"), [(1, None), (333, None), (333, 100), (70, 256)])
@pytest.mark.parametrize("name", ["epig", "dial"])
def test_a_stream_finds_the_best_rows_of_a_file_or_a_function(name, size, block, tmp_path):
    pool, target = samples(0, 6, size, 5), samples(1, 6, 11, 5)
    np.save(tmp_path / "pool.npy", pool)
    exact = getattr(oracles, name)(pool, target)
    for source in (np.load(tmp_path / "pool.npy", mmap_mode="r"), lambda rows: pool[:, rows]):
        found = parallel.top(getattr(scores, name), source, 9, target, size=size, block=block)
        assert_array_equal(found.rows, best(exact, 9))
        assert_allclose(found.scores, exact[found.rows], atol=1e-5)
        assert found.size == size


def test_the_lower_row_wins_a_tie_in_any_blocks():
    pool, target = np.tile(samples(0, 6, 7, 5), (1, 50, 1)), samples(1, 6, 11, 5)
    expected = oracles.dial(pool[:, :7], target).argmax() + 7 * np.arange(10)
    for block in (100, 350):
        assert_array_equal(parallel.top(scores.dial, pool, 10, target, block=block).rows, expected)


def test_memory_does_not_grow_with_the_pool():
    def peak(size):
        tracemalloc.start()
        found = parallel.top(lambda x: -abs(x - 12_345), lambda rows: rows, 3, size=size, axis=0)
        assert found.rows.tolist() == [12_345, 12_344, 12_346]
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    assert peak(2_000_000)[0] < 1.5 * peak(200_000)[0]


def test_bad_streams_are_refused():
    with pytest.raises(ValueError, match="the pool's size"):
        parallel.top(scores.bald, lambda rows: rows, 1)
    with pytest.raises(ValueError, match="no NaN"):
        parallel.top(scores.bald, np.full((2, 5, 2), np.nan), 1)
    assert parallel.top(scores.bald, np.zeros((2, 0, 2)), 1).rows.size == 0


@pytest.mark.parametrize("score", [scores.dial, scores.epig])
def test_one_nan_among_the_samples_is_refused(score):
    pool, target = samples(0, 6, 70, 5), samples(1, 6, 11, 5)
    broken = pool.copy()
    broken[3, 65, 2] = np.nan
    for source in (broken, lambda rows: broken[:, rows]):
        with pytest.raises(ValueError, match="no NaN.*rows 38 to 69"):
            parallel.top(score, source, 2, target, size=70, block=32)
    with pytest.raises(ValueError, match="no NaN.*target"):
        parallel.top(score, pool, 2, broken)
    with pytest.raises(ValueError, match="scores and no NaN"):
        parallel.top(lambda part: np.full(70, np.nan), pool, 2)


def test_shard_takes_keys_and_pytrees_and_nests():
    code = """
import jax, numpy as np
from ital_jax.parallel import shard

def draw(rows, scale):
    scaled = shard(lambda x: scale * x, axis=0)(rows["x"])
    return {"noise": jax.vmap(jax.random.uniform)(rows["key"]), "scaled": scaled}

for count in (7, 8):
    rows = {"key": jax.random.split(jax.random.key(0), count), "x": np.arange(count)}
    found = shard(draw, axis=0)(rows, 2.0)
    assert found["noise"].tolist() == [jax.random.uniform(key) for key in rows["key"]]
    assert found["scaled"].tolist() == list(range(0, 2 * count, 2))
print(len(found["noise"].devices()))
"""
    environment = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == "4"


def start(devices, *arguments):
    environment = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    return subprocess.Popen([sys.executable, SCRIPT, *map(str, arguments)], env=environment, stdout=subprocess.PIPE)


def results(*processes):
    try:
        return [json.loads(process.communicate(timeout=300)[0].splitlines()[-1]) for process in processes]
    finally:
        for process in processes:
            process.kill()


def test_four_devices_pick_what_one_does():
    one, four = results(start(1, "devices"), start(4, "devices"))
    assert set(four.pop("used").values()) == {4}
    for name, expected in one.items():
        if name != "used":
            assert_allclose(four[name], expected, atol=1e-5, err_msg=name)


def test_two_hosts_pick_what_one_does():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    pool, target = samples(0, 6, 200, 5), samples(1, 6, 11, 5)
    for found in results(*(start(2, "hosts", f"127.0.0.1:{port}", host) for host in range(2))):
        assert_array_equal(found["rows"], best(oracles.dial(pool, target), 8))
        assert_array_equal(found["lopsided"], best(oracles.epig(pool, target), 8))
        assert_allclose(found["epig"], oracles.epig(pool, target), atol=1e-5)


def test_ital_run_on_four_devices_gives_the_same_curves(ital, tmp_path, command_environment, monkeypatch):
    monkeypatch.setitem(command_environment, "JAX_PLATFORMS", "cpu")
    monkeypatch.setitem(command_environment, "JAX_LOG_COMPILES", "1")
    for devices in "14":
        monkeypatch.setitem(command_environment, "JAX_NUM_CPU_DEVICES", devices)
        result = ital("run", "--criterion", "ual", "--calls", 3, "--seeds", 1, "--out", devices)
        assert result.returncode == 0
    assert "candidates" in result.stderr  # the mesh's axis
    pd.testing.assert_frame_equal(*(pd.read_csv(tmp_path / name / "curves.csv") for name in "14"), atol=1e-4)
