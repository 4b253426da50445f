"""The commands as whole processes, with 10 classes, 100 labels and a target of 100."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.common import machine, publish


def blobs(rows, features):
    random = np.random.default_rng(0)
    y = random.integers(10, size=rows + 100)
    x = random.standard_normal((10, features), np.float32)[y] + random.standard_normal((len(y), features), np.float32)
    return x[100:], y[100:], x[:100]


def process(folder, *arguments):
    """Seconds and peak gigabytes. The wrapper is a new, small process, so that the peak is not inherited from ours."""
    wrapper = "import resource as r, subprocess as s, sys; s.check_call(sys.argv[1:], stdout=s.DEVNULL); "
    wrapper += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    environment, start = environment | {"XDG_CACHE_HOME": str(folder / "cache")}, time.perf_counter()
    command = [sys.executable, "-c", wrapper, sys.executable, "-m", "ital_jax", *arguments]
    kilobytes = int(subprocess.check_output(command, cwd=folder, env=environment))
    return time.perf_counter() - start, kilobytes / 2**20


def measure(work, rows=0, features=0, repeats=1, command="suggest"):
    with tempfile.TemporaryDirectory() as name:
        folder, arguments, later = Path(name), command.split(), []
        x, y, target = blobs(rows, features)
        if not features and rows:
            np.save(folder / "pool.npy", np.random.default_rng(0).standard_normal((100, rows, 10), np.float32))
            arguments = ["score", "pool.npy", "--axes=samples,points,classes", "--values=logits"]
            arguments += ["--criterion=dial", "-n10"]
        elif features > 100:
            np.save(folder / "pool.npy", x)
            np.save(folder / "target.npy", target)
            pd.DataFrame({"label": y[:100]}).to_csv(folder / "labels.csv", index_label="row")
            arguments = ["suggest", "pool.npy", "--target", "target.npy", "--labels", "labels.csv"]
        elif rows:
            pd.DataFrame(x).add_prefix("x").assign(label=pd.Series(y[:100])).to_csv(folder / "pool.csv", index=False)
            pd.DataFrame(target).add_prefix("x").to_csv(folder / "target.csv", index=False)
            arguments = [command, "pool.csv", "--target", "target.csv"]
        (cold, peak), *warm = (
            process(folder, *arguments, *(["--out", f"run{i}"] if command == "run" else [])) for i in range(1 + repeats)
        )
        if "pool.csv" in arguments and repeats > 1:
            labelled = pd.DataFrame(x).add_prefix("x").assign(label=pd.Series(y[:110]))
            for name, table in (("labels", labelled), ("rows", pd.concat([labelled, labelled.tail(50) + 0.1]))):
                table.to_csv(folder / "pool.csv", index=False)
                later.append(f"{process(folder, *arguments)[0]:.2f} with more {name}")
    again = ", ".join(f"{seconds:.2f}" for seconds, _ in warm) + "".join(f"; {text}" for text in later)
    return {"work": work, "cold, s": f"{cold:.2f}", "warm runs, s": again, "peak, GB": f"{peak:.1f}"}


if __name__ == "__main__":
    rows = [
        measure("`ital --help`", repeats=3, command="--help"),
        measure("`ital suggest`, 5,000 × 20 CSV", 5000, 20, repeats=3),
        measure("`ital suggest`, 100,000 × 384 embeddings", 100_000, 384),
        measure("`ital suggest`, 1,000,000 × 20 CSV", 1_000_000, 20),
        measure("`ital predict`, 5,000 × 20 CSV", 5000, 20, command="predict"),
        measure("`ital predict`, 200,000 × 20 CSV", 200_000, 20, command="predict"),
        measure("`ital score -n 10`, DIAL on 100 × 1,000 × 10", 1000),
        measure("`ital score -n 10`, DIAL on 100 × 200,000 × 10", 200_000),
        measure("`ital run`", command="run"),
    ]
    publish("speed_commands", rows, machine())
