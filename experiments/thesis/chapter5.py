"""Figures 5.1 to 5.6 and Tables 5.1 to 5.3: `python -m experiments.thesis.chapter5 mnist`, `emnist` or `cifar10`.

Without `--full` it runs a preset that fits two cores. Runs are stored under `runs/`, and the same command resumes them.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import typer

from experiments.common import RESULTS, figure, publish, save, spread
from ital_jax import IRRELEVANT, datasets, report, sweeps

THESIS = sweeps.Settings(protocol="thesis", criteria=("random", "coreset", "bald", "epig", "dial"), seeds=6, every=10)


class Experiment(NamedTuple):
    title: str
    clean: sweeps.Settings
    dirty: sweeps.Settings
    levels: tuple[float, ...]


def pair(clean, dirty, **settings):
    return replace(THESIS, data=clean, **settings), replace(THESIS, data=dirty, **settings)


FULL = {
    "mnist": Experiment("MNIST", *pair("mnist", "mnist+fashion", calls=300), (0.65, 0.75, 0.85, 0.95)),
    "emnist": Experiment("EMNIST", *pair("emnist", "emnist+fashion", calls=400), (0.25, 0.3, 0.4)),
    "cifar10": Experiment("CIFAR-10", *pair("cifar10", "cifar10+svhn", calls=5000), (0.58, 0.62, 0.66)),
}
REDUCED = {
    "mnist": FULL["mnist"]._replace(clean=replace(FULL["mnist"].clean, calls=75, seeds=3, test_size=2000)),
    "emnist": Experiment(
        "EMNIST stand-in",
        *pair("emnist-subset", "emnist-subset+fashion", calls=120, seeds=3, test_size=1000, samples=30, candidates=256),
        (0.25, 0.3, 0.35),
    ),
    "cifar10": Experiment(
        "CIFAR-10 stand-in, frozen ResNet",
        *pair("cifar10-subset", "cifar10-subset-half", model="resnet-frozen", calls=580),
        (0.7, 0.75, 0.8),
    ),
}


def show_images(name, title, task):
    """Figures 5.1 and 5.2."""
    axes, random = figure(1, 2, (7, 1.1)), np.random.default_rng(0)
    rows = random.choice(len(task.pool), 12, replace=False)
    for panel, images, part in zip(
        axes, (task.pool[rows], random.choice(task.x_test, 12)), ("pool", "test set"), strict=True
    ):
        panel.imshow(np.hstack(images).squeeze(), cmap="gray")
        panel.set(title=f"{title}: {part}", xticks=[], yticks=[])
    junk = np.flatnonzero([task.answers[row] is IRRELEVANT for row in rows])
    axes[0].set_xticks((junk + 0.5) * task.pool.shape[2], ["irrelevant"] * len(junk), fontsize=7)
    save(f"{name}_images", axes)


def table(pool, curves, levels):
    """With each criterion's accuracy averaged over the curve, and DIAL's lead over it, paired by seed."""
    areas = {}
    for name, group in curves.groupby("criterion", sort=False):
        frame = report.by_seed(group)
        areas[name] = 100 * frame.apply(np.trapezoid, x=frame.index) / np.ptp(frame.index)
    leads = ["" if name == "dial" else spread((areas["dial"] - area).dropna(), 1) for name, area in areas.items()]
    return pd.concat([pd.DataFrame({"pool": [pool] * len(areas)}), report.table(curves, levels)], axis=1).assign(
        **{"DIAL's lead": leads}
    )


def draw(stem, title, clean, dirty):
    axes = figure(3)
    report.plot(clean, f"{title}: clean pool", axes=axes[0])
    report.plot(dirty, f"{title}: dirty pool", axes=axes[1])
    shares = dirty.assign(share_irrelevant=1 - dirty["relevant"] / dirty["calls"])
    report.plot(shares, "irrelevant answers", "share_irrelevant", axes[2])
    axes[2].get_legend().remove()  # The panel beside it has the same one.
    save(stem, axes)
    if stem == "chapter5_mnist":  # The README's picture is a part of the same run.
        early = dirty[dirty["criterion"].isin(["dial", "random"]) & (dirty["calls"] <= 100)]
        report.plot(early, "MNIST + Fashion-MNIST", axes=(panel := figure(size=(7, 4))))
        save("headline", panel)


def main(name: str, full: bool = False, workers: int = 2, slurm: bool = False):
    title, *both, levels = (FULL if full else REDUCED)[name]
    runs = Path("runs") / sweeps.code_digest()
    stem, root = (f"chapter5_{name}_full", runs / "full") if full else (f"chapter5_{name}", runs)
    clean, dirty = (sweeps.run(s, root / s.data, workers=workers, slurm=slurm) for s in both)
    if name == "mnist":  # The authors' code divides the logits by 5, for DIAL alone.
        hot = sweeps.run(
            replace(both[1], criteria=("dial",), temperature=5.0, seeds=6 if full else 3),
            root / "hot",
            workers=workers,
            slurm=slurm,
        )
        dirty = pd.concat([dirty, hot.assign(criterion="dial, temperature 5")])
    pd.concat([clean.assign(pool="clean"), dirty.assign(pool="dirty")]).to_csv(
        RESULTS / f"{stem}.csv", index=False, float_format="%.4f"
    )
    draw(stem, title, clean, dirty)
    show_images(stem, title, datasets.task(both[1].data))
    note = f"{title}. Brackets are 95% bootstrap intervals; accuracy is mean ± deviation."
    publish(
        stem,
        pd.concat([table("clean", clean, levels), table("dirty", dirty, levels)]),
        f"{note}\nDIAL's lead is in points of accuracy over the whole curve: mean ± s.e. of paired seeds.",
    )


if __name__ == "__main__":
    typer.run(main)
