"""Whether `Learner.expected_error` tracks the true error, and whether the confidence is calibrated."""

import numpy as np

from experiments.common import publish, spread, stored
from experiments.labels.efficiency_tasks import RELEVANT, make
from ital_jax import Learner, simulate

SEEDS, CALLS = 5, (10, 20, 60, 120)


def errors(name, seed):
    """At each number of calls: the expected error, the true error, and the calibration error in ten bins."""
    task, results = make(name, True, seed), []
    learner = Learner(task.pool, task.target, seed=seed)
    for calls in CALLS:
        simulate(learner, task.answers, task.x_test, task.y_test, calls, batch=10, measure=lambda _: False)
        confidence, right = learner.predict_proba(task.x_test).max(1), learner.predict(task.x_test) == task.y_test
        calibration = abs(np.bincount((10 * confidence).astype(int), confidence - right)).sum() / len(right)
        results.append([learner.expected_error(), 1 - right.mean(), calibration])
    return results


if __name__ == "__main__":
    runs = np.array([stored(errors, name, seed) for name in RELEVANT for seed in range(SEEDS)])
    rows = [
        {
            "calls": calls,
            "expected error": spread(expected),
            "true error": spread(true),
            "correlation": f"{np.corrcoef(expected, true)[0, 1]:.2f}",
            "calibration error": spread(calibration),
        }
        for calls, (expected, true, calibration) in zip(CALLS, runs.transpose(1, 2, 0), strict=True)
    ]
    publish("stopping", rows, f"Dirty pools, batches of 10: mean ± standard error over 6 tasks × {SEEDS} seeds.")
