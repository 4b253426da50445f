"""The default model with thousands of labels, beside LightGBM. Each size runs in a process of its own, from cold."""

import json
import resource
import subprocess
import sys
import time

import numpy as np
from lightgbm import LGBMClassifier

from experiments.common import publish
from experiments.labels import table_tasks
from ital_jax import Learner

TEST_ROWS = 1500


def data(name, labels):
    if name != "synthetic":
        table = table_tasks.read(name).sample(frac=1, random_state=0)
        return table.drop(columns="label"), table["label"].to_numpy()
    random = np.random.default_rng(0)
    x = random.normal(size=(labels + TEST_ROWS, 20)).astype(np.float32)
    return x, np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + (x[:, 3] > 1) + 0.3 * random.normal(size=len(x)) > 0


def measure(name, labels):
    x, y = data(name, labels)
    pool, told, seconds = x[TEST_ROWS : TEST_ROWS + labels], y[TEST_ROWS : TEST_ROWS + labels], []
    for _ in range(2):
        start, learner = time.perf_counter(), Learner(pool)
        learner.tell(range(labels), told)
        accuracy = np.mean(learner.predict(x[:TEST_ROWS]) == y[:TEST_ROWS])
        seconds.append(time.perf_counter() - start)
        if len(seconds) == 1:
            memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    theirs = np.mean(LGBMClassifier(verbose=-1, n_jobs=1).fit(pool, told).predict(x[:TEST_ROWS]) == y[:TEST_ROWS])
    return {
        "table": name,
        "labels": f"{labels:,}",
        "cold": f"{seconds[0]:.0f} s",
        "warm": f"{seconds[1]:.0f} s",
        "memory": f"{memory:.1f} GB",
        "accuracy": f"{accuracy:.1%}",
        "LightGBM": f"{theirs:.1%}",
    }


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
    else:
        cases = [("magic", 4500), ("letter", 10_000), ("synthetic", 10_000), ("synthetic", 100_000)]
        commands = ([sys.executable, "-m", __spec__.name, name, str(labels)] for name, labels in cases)
        rows = [json.loads(subprocess.check_output(command)) for command in commands]
        publish(
            "many_labels", rows, f"One run each, on two cores: a new learner, its fit, and {TEST_ROWS:,} predictions."
        )
