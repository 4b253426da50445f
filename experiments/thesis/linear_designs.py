"""The linear designs, when the target lies near a subspace that is a small part of the pool's."""

import numpy as np

from experiments.common import publish, spread
from ital_jax import linear

SEEDS, FEATURES, SIZES = 20, 20, (5, 10, 20, 40)


def squared_errors(criterion, seed):
    random = np.random.default_rng(seed)
    pool, weights = random.normal(size=(2000, FEATURES)), random.normal(size=FEATURES)
    points = random.normal(size=(1100, 3)) @ random.normal(size=(3, FEATURES)) / 3**0.5 + 0.1 * random.normal(
        size=(1100, FEATURES)
    )
    target, test, labels = points[:100], points[100:], pool @ weights + random.normal(size=len(pool))
    for n in SIZES:
        rows = np.arange(n) if criterion == "random" else np.asarray(linear.design(pool, n, criterion, target, 1.0))
        yield np.mean((linear.predict(linear.fit(pool[rows], labels[rows], 1.0), test)[0] - test @ weights) ** 2)


if __name__ == "__main__":
    rows = []
    for criterion in ("random", *linear.CRITERIA):
        errors = np.array([list(squared_errors(criterion, seed)) for seed in range(SEEDS)])
        rows.append({"design": criterion} | {f"{n} labels": spread(e, 2) for n, e in zip(SIZES, errors.T, strict=True)})
    publish(
        "linear_designs", rows, f"Squared error on the target's distribution: mean ± standard error over {SEEDS} seeds."
    )
