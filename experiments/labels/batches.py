"""Joint batches on pools in which every row appears five times, against picking one row at a time."""

import numpy as np

from experiments.common import publish, stored
from experiments.labels.efficiency_tasks import CALLS, make
from ital_jax import Learner, simulate

SEEDS = 10
MODES = {"one at a time": (1, True), "joint batches of 10": (10, True), "the 10 best rows": (10, False)}


def repeated(name, mode, seed):
    """The accuracy after each call. Between two batches it is interpolated."""
    task, (batch, joint) = make(name, True, seed), MODES[mode]
    rows = np.random.default_rng(seed).permutation(np.repeat(np.arange(600), 5))
    answers, learner = (
        [task.answers[row] for row in rows],
        Learner(task.pool[rows], task.target, joint=joint, seed=seed),
    )
    curve = simulate(learner, answers, task.x_test, task.y_test, CALLS, batch=batch)
    return np.interp(np.arange(1, CALLS + 1), curve["calls"], curve["accuracy"], left=0).tolist()


if __name__ == "__main__":
    rows = []
    for name in ("usps", "satimage", "letter", "clinc150"):
        curves = {mode: np.array([stored(repeated, name, mode, seed) for seed in range(SEEDS)]) for mode in MODES}
        single = curves["one at a time"].mean(0)
        levels = single[[9, 19, 29]]
        for mode, runs in curves.items():
            reached = [
                np.where((c >= levels[:, None]).any(1), (c >= levels[:, None]).argmax(1) + 1, np.inf)
                for c in (runs.mean(0), single)
            ]
            ratio = np.prod(reached[0] / reached[1]) ** (1 / 3)
            accuracy = {
                f"at {n}": f"{runs[:, n - 1].mean():.1%} ± {runs[:, n - 1].std(ddof=1) / SEEDS**0.5:.1%}"
                for n in (10, 30, 60)
            }
            rows.append(
                {"task": name, "picks": mode, **accuracy, "calls": f"{ratio:.2f}x" if ratio < np.inf else "not reached"}
            )
    publish("batches", rows, f"Accuracy is the mean ± standard error over {SEEDS} seeds.")
