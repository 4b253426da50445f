"""The commands as whole processes, with 10 classes, 100 labels and a target of 100; and a round inside Python."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import machine, publish, timings

from ital_jax import Learner


def blobs(rows, features):
    random = np.random.default_rng(0)
    y = random.integers(10, size=rows + 100)
    x = random.standard_normal((10, features), np.float32)[y] + random.standard_normal((len(y), features), np.float32)
    return x[100:], y[100:], x[:100]


def process(folder, *arguments):
    """Seconds and peak gigabytes. The wrapper is a new, small process, so that the peak is not inherited from ours."""
    wrapper = "import resource as r, subprocess as s, sys; s.check_call(sys.argv[1:], stdout=s.DEVNULL); "
    wrapper += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    environment, start = {**os.environ, "JAX_COMPILATION_CACHE_DIR": str(folder / "compiled")}, time.perf_counter()
    command = [sys.executable, "-c", wrapper, sys.executable, "-m", "ital_jax", *arguments]
    kilobytes = int(subprocess.check_output(command, cwd=folder, env=environment))
    return time.perf_counter() - start, kilobytes / 2**20


def measure(work, rows=0, features=0, repeats=1):
    with tempfile.TemporaryDirectory() as name:
        folder, arguments = Path(name), ["--help"]
        x, y, target = blobs(rows, features)
        if features > 100:
            np.save(folder / "pool.npy", x)
            np.save(folder / "target.npy", target)
            pd.DataFrame({"label": y[:100]}).to_csv(folder / "labels.csv", index_label="row")
            arguments = ["suggest", "pool.npy", "--target", "target.npy", "--labels", "labels.csv"]
        elif rows:
            pd.DataFrame(x).add_prefix("x").assign(label=pd.Series(y[:100])).to_csv(folder / "pool.csv", index=False)
            pd.DataFrame(target).add_prefix("x").to_csv(folder / "target.csv", index=False)
            arguments = ["suggest", "pool.csv", "--target", "target.csv"]
        (cold, peak), *warm = (process(folder, *arguments) for _ in range(1 + repeats))
    again = ", ".join(f"{seconds:.2f}" for seconds, _ in warm)
    return {"work": work, "cold, s": f"{cold:.2f}", "warm runs, s": again, "peak, GB": f"{peak:.1f}"}


def one_round():
    x, y, target = blobs(10_000, 20)
    learner = Learner(x, target)
    learner.tell(range(70), y[:70])
    rows = learner.ask()

    def tell_then_ask():
        learner.tell(rows, y[rows])
        rows[:] = learner.ask()

    low, median, high = 1e3 * np.quantile(timings(tell_then_ask)[1:], [0.25, 0.5, 0.75])
    return f"In Python, `tell` then `ask` on 10,000 × 20 takes {median:.0f} ms ({low:.0f} to {high:.0f})."


if __name__ == "__main__":
    rows = [
        measure("`ital --help`", repeats=3),
        measure("`ital suggest`, 5,000 × 20 CSV", 5000, 20, repeats=3),
        measure("100,000 × 384 embeddings", 100_000, 384),
        measure("1,000,000 × 20 CSV", 1_000_000, 20, repeats=0),
    ]
    publish("speed_commands", rows, f"{one_round()} {machine()}")
