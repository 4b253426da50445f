"""The picture of a pool and a target on the page of ideas."""

import jax
import numpy as np

from experiments.common import figure, save
from ital_jax import gp, loop, models

random = np.random.default_rng(0)
relevant, junk = random.uniform([-3, -2], [3, 2], (500, 2)), random.normal([-1.5, 3.4], [0.9, 0.4], (200, 2))
pool, target = np.vstack([relevant, junk]), random.normal([1.8, 0.9], 0.4, (40, 2))
answers = np.append(relevant[:, 1] > 1.2 * np.sin(1.3 * relevant[:, 0]), -np.ones(len(junk), int))

if __name__ == "__main__":
    model, axes = models.GaussianProcess(gp.rbf(0.4, 5.0), learn=False, avoids_junk=False), figure(3, size=(4, 4))
    titles = {"random": "random picks", "bald": "BALD: learn the model everywhere", "ual": "UAL: learn the target"}
    for panel, (criterion, title) in zip(axes, titles.items(), strict=True):
        rows = loop.run(jax.random.key(0), model, criterion, pool, target, answers, 16).rows
        for answer, name, colour in ((0, "class A", "lightblue"), (1, "class B", "wheat"), (-1, "irrelevant", "0.8")):
            panel.scatter(*pool[answers == answer].T, s=9, color=colour, label=name)
        panel.scatter(*target.T, s=9, color="tab:green", label="target")
        panel.scatter(*pool[np.asarray(rows)].T, marker="x", color="black", label="16 picks")
        panel.set(title=title, xticks=[], yticks=[])
    axes[0].figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    save("ideas", axes)
