"""Gradients through the criteria at work: a query that beats the pool's best row, and a continuous linear design."""

import jax
import jax.numpy as jnp
import numpy as np

from experiments.common import publish, spread
from ital_jax import datasets, features, gp, linear, select

SEEDS = 20


def synthesised_query(seed):
    """UAL on USPS 7 against 9, with 10 labels: after ascent from the pool's best row, over that row's score."""
    task = datasets.task("usps", seed)
    encode = features.project(task.pool, 20)
    pool, target, answers = encode(task.pool), encode(task.target), np.array(task.answers)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero((answers == 7) | (answers == 9)))[:10]
    posterior = gp.fit(gp.rbf(1.0, 5.0), pool[rows], answers[rows] == 9)
    scores = gp.ual(posterior, pool, target)
    return float(ascend_ual(posterior, pool[scores.argmax()][None], target) / scores.max())


@jax.jit
def ascend_ual(posterior, start, target):
    return select.ascend(lambda x: gp.ual(posterior, x, target)[0], start, -jnp.inf, jnp.inf, rate=0.02)[1]


def continuous_design(seed):
    """V for 12 rows in the cube [−1, 1]⁸: after descent from the best design in a pool of 2,000, over that design's."""
    random = np.random.default_rng(seed)
    pool, target = random.uniform(-1, 1, (2000, 8)), random.normal(0.5, 1, (100, 8))
    rows = pool[linear.design(pool, 12, "V", target)]
    return float(descend_v(rows, target) / linear.objective(rows, "V", target))


@jax.jit
def descend_v(start, target):
    return -select.ascend(lambda rows: -linear.objective(rows, "V", target), start, -1, 1)[1]


if __name__ == "__main__":
    work = {"UAL of a synthesised query": synthesised_query, "V of a continuous design": continuous_design}
    rows = [
        {"quantity": name, "over the pool's best": spread([f(seed) for seed in range(SEEDS)], 2)}
        for name, f in work.items()
    ]
    publish("gradients", rows, f"Mean ± standard error over {SEEDS} seeds.")
