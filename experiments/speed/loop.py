"""32 seeds of 50 calls of GP UAL on USPS: the compiled loop, beside `Learner` and scikit-activeml.

Each seed starts from its own row of each class. The slower ways run fewer seeds, and their times are scaled up. A
number on the command line limits the seeds that any way runs.
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import UncertaintySampling
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from experiments.common import machine, publish
from ital_jax import IRRELEVANT, Learner, datasets, features, loop, models

SEEDS, CALLS = 32, 50
FEW_SEEDS = 4

TASK = datasets.task("usps")
CLASSES = sorted(set(TASK.y_test.tolist()))
ANSWERS = np.array([-1 if answer is IRRELEVANT else CLASSES.index(answer) for answer in TASK.answers])
PROJECT, KERNEL = features.project(TASK.pool), ConstantKernel(10.0) * RBF(0.7)
KEYS = jax.vmap(jax.random.key)(np.arange(SEEDS))
INITIAL = np.stack([np.random.default_rng(c).choice(np.flatnonzero(c == ANSWERS), SEEDS) for c in (0, 1)], 1)
MODEL = models.GaussianProcess(avoids_junk=False)  # The peer has no model of relevance either.


def run_seeds(seeds: int, criterion: str = "ual") -> loop.Trace:
    keys, initial = KEYS[:seeds], INITIAL[:seeds]
    return loop.run_seeds(keys, MODEL, criterion, TASK.pool, TASK.target, ANSWERS, CALLS, initial=initial)


def vmapped(seeds: int) -> jax.Array:
    def run(key, initial):
        return loop.run(key, MODEL, "ual", TASK.pool, TASK.target, ANSWERS, CALLS, initial=initial).rows

    return jax.vmap(run)(KEYS[:seeds], INITIAL[:seeds])


def learners(seeds: int) -> None:
    for seed in range(seeds):
        learner, rows = Learner(TASK.pool, TASK.target, model=MODEL, classes=CLASSES, seed=seed), INITIAL[seed]
        while len(learner.answers) < CALLS:
            rows = learner.ask() if learner.answers else rows
            learner.tell(rows, [TASK.answers[row] for row in rows])


def peer(seeds: int) -> None:
    """Uncertainty sampling on our scaled features, from our kernel, with learnt hyperparameters as ours are."""
    x = PROJECT(TASK.pool).astype(float)
    for seed in range(seeds):
        classifier = SklearnClassifier(GaussianProcessClassifier(KERNEL), classes=[0, 1])
        strategy, y, free = UncertaintySampling(random_state=seed), np.full(len(x), np.nan), np.ones(len(x), bool)
        rows = INITIAL[seed]
        while True:
            y[rows], free[rows] = np.where(ANSWERS[rows] < 0, np.nan, ANSWERS[rows]), False
            if (~free).sum() == CALLS:
                break
            rows = strategy.query(x, y, classifier, candidates=np.flatnonzero(free))


def seconds(work: Callable, seeds: int) -> np.ndarray:
    """Seconds on the clock, and seconds of this process's CPU time."""
    start = np.array([time.perf_counter(), time.process_time()])
    jax.block_until_ready(work(seeds))
    return np.array([time.perf_counter(), time.process_time()]) - start


def measure(work: Callable, seeds: int) -> tuple[np.ndarray, np.ndarray]:
    """The times of a first and of a later call with `SEEDS` seeds. What only the first call costs is counted once."""
    first, later = seconds(work, seeds), seconds(work, seeds)
    return first + later * (SEEDS / seeds - 1), later * SEEDS / seeds


def main(most_seeds: int = SEEDS) -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    few = min(FEW_SEEDS, most_seeds)
    ways = [
        ("scikit-activeml", "uncertainty", peer, few),
        ("`loop.run_seeds`", "UAL", run_seeds, most_seeds),
        ("`jax.vmap` of `loop.run`", "UAL", vmapped, few),
        ("a `Learner` for each seed", "UAL", learners, few),
        ("`loop.run_seeds`", "entropy", partial(run_seeds, criterion="entropy"), few),
    ]
    rows = []
    for way, criterion, work, seeds in ways:
        jax.clear_caches()
        cold, warm = measure(work, seeds)
        row = {"way": way, "criterion": criterion, "seeds run": seeds, "cold, s": cold[0], "warm, s": warm[0]}
        row |= {"cold, CPU s": cold[1], "warm, CPU s": warm[1]}
        rows.append({name: round(value) if isinstance(value, float) else value for name, value in row.items()})
        print(*rows[-1].values(), sep=" | ", file=sys.stderr)
    publish("speed_loop", rows, machine())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
