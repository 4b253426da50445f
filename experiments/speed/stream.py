"""The exact DIAL top 16 of a pool that is never in memory (M = 100, C = 10, K = 100). It needs Linux, and 4 GB."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from experiments.common import machine, publish
from experiments.speed.posteriors import draw
from ital_jax import parallel, scores

M, C, K, PART = 100, 10, 100, 50_000


def own_gigabytes():
    """Resident memory, without the mapped file's pages."""
    return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) / 2**20


def search(folder, size):
    """This runs in a process of its own, so that it starts cold and its memory is its own."""
    pool, target = np.load(f"{folder}/pool.npy", mmap_mode="r")[:, : int(size)], np.load(f"{folder}/target.npy")
    used, times = [], []

    def watch():
        while len(times) < 4:
            used.append(own_gigabytes())
            time.sleep(0.02)

    threading.Thread(target=watch, daemon=True).start()
    for _ in range(4):
        start, found = time.perf_counter(), parallel.top(scores.dial, pool, 16, target)
        times.append(time.perf_counter() - start)
    if int(size) <= 100_000:
        exact = np.concatenate(list(parallel.stream(scores.dial, pool, target)))
        np.testing.assert_allclose(exact[found.rows], np.sort(exact)[:-17:-1], atol=1e-6)
    print(json.dumps([times, max(used)]))


def measure(kind):
    with tempfile.TemporaryDirectory() as folder:
        pool = np.lib.format.open_memmap(f"{folder}/pool.npy", "w+", np.float32, (M, 1_000_000, C))
        for start in range(0, pool.shape[1], PART):
            pool[:, start : start + PART] = draw(1 + start, kind, M, PART, C)
        pool.flush()
        np.save(f"{folder}/target.npy", draw(0, kind, M, K, C))
        for size in (100_000, 1_000_000):
            (first, *warm), peak = json.loads(
                subprocess.check_output([sys.executable, "-m", __spec__.name, folder, str(size)])
            )
            times = {"first, s": f"{first:.1f}", "warm, s": ", ".join(f"{seconds:.2f}" for seconds in warm)}
            yield {"samples": kind, "candidates": f"{size:,}", **times, "peak, GB": f"{peak:.2f}"}


if __name__ == "__main__":
    if sys.argv[1:]:
        search(*sys.argv[1:])
    else:
        publish("speed_stream", [row for kind in ("network", "flat") for row in measure(kind)], machine())
