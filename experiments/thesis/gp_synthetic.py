"""Figures 2.1 to 2.4, 4.1 and 4.2: a pool that fills a square, and a target in one strip of it.

The thesis does not give its label boundaries. Ours is x₂ = 0.6 sin(2π x₁), which crosses the strip four times.
"""

from functools import partial

import numpy as np

from experiments.common import compare, errors_at, figure, publish, save
from ital_jax import Learner, datasets, gp, models, report, simulate

SEEDS = 20
MODEL = models.GaussianProcess(gp.rbf(0.2, 5.0), learn=False, avoids_junk=False)


def label(x):
    return (x[:, 1] > 0.6 * np.sin(2 * np.pi * x[:, 0])).astype(int)


def make(chapter, targets, seed):
    random = np.random.default_rng(seed)
    pool, strip = random.uniform(-1, 1, (1000, 2)), random.uniform([-1, -0.5], [1, -0.25], (1100, 2))
    one_of_each = np.array([label(pool).argmin(), label(pool).argmax()])
    initial = np.arange(50) if chapter == 2 else one_of_each
    return datasets.Task(pool, label(pool).tolist(), strip[:targets], strip[100:], label(strip[100:]), initial)


def scatter(axes, x, title, **style):
    axes.scatter(*x.T, **{"c": label(x), "cmap": "cividis", "s": 8, **style})
    axes.set(title=title, xlim=(-1, 1), ylim=(-1, 1), xticks=[-1, 0, 1], yticks=[-1, 0, 1])


def chapter_2():
    curves = compare(partial(make, 2, 100), MODEL, ("random", "entropy", "bald", "ual"), SEEDS, 100)
    axes, task = figure(2, 2).ravel(), make(2, 100, 0)
    scatter(axes[0], task.pool, "Figure 2.1: the pool")
    scatter(axes[1], task.x_test, "Figure 2.2: the test set")
    report.plot(curves, "Figure 2.3", "error", axes[2])
    learner = Learner(task.pool, task.target, model=MODEL, criterion="ual")
    learner.tell(task.initial, label(task.pool[task.initial]))
    simulate(learner, task.answers, task.x_test, task.y_test, 100)
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 100)] * 2), -1)
    probs = learner.predict_proba(grid.reshape(-1, 2))[:, learner.classes.index(1)]
    axes[3].contour(*grid.T, probs.reshape(100, 100).T, [0.1, 0.3, 0.5, 0.7, 0.9], cmap="cividis", linewidths=0.8)
    scatter(
        axes[3], task.pool[list(learner.answers)[50:]], "Figure 2.4: UAL's picks, and P(y = 1)", s=25, edgecolors="k"
    )
    save("figures_2.1-2.4", axes)
    return errors_at(curves, "chapter 2", 75, 100)


def chapter_4():
    criteria = ("random", "entropy", "bald", "ual", "ial")
    curves, larger = (compare(partial(make, 4, targets), MODEL, criteria, SEEDS, 50) for targets in (5, 100))
    axes, task = figure(3), make(4, 5, 0)
    scatter(axes[0], task.pool, "Figure 4.1: the pool, and the test strip")
    axes[0].axhspan(-0.5, -0.25, color="red", alpha=0.15)
    report.plot(curves, "Figure 4.2: 5 target points", "error", axes[1])
    report.plot(larger, "The same with 100 target points", "error", axes[2])
    save("figures_4.1-4.2", axes)
    return errors_at(curves, "chapter 4", 22, 50) + errors_at(larger, "the same, 100 target points", 22, 50)


if __name__ == "__main__":
    publish("gp_synthetic", chapter_2() + chapter_4(), f"Test error: mean ± standard error over {SEEDS} seeds.")
