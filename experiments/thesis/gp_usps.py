"""Figures 4.3 to 4.7 (USPS 7 against 9), and the slides' 0 against 2, 4, 7 and 8."""

from functools import partial

import numpy as np

from experiments.common import compare, errors_at, figure, publish, save, spread
from ital_jax import datasets, report, sweeps

SEEDS, CALLS = 20, 50
CRITERIA = ("random", "entropy", "bald", "ual", "ial")


def make(name, seed):
    rules = sweeps.THESIS[name]
    task = datasets.task(name, seed, target_size=rules.target_size)
    if name == "usps-zero":  # The slides start from three labels.
        others = np.setdiff1d(np.arange(len(task.pool)), task.initial)
        task = task._replace(initial=np.append(task.initial, np.random.default_rng(seed).choice(others)))
    return task


if __name__ == "__main__":
    clean, dirty, zero = (
        compare(partial(make, name), sweeps.THESIS[name].model, CRITERIA, SEEDS, CALLS)
        for name in ("usps-clean", "usps", "usps-zero")
    )
    picks = dirty[dirty["calls"] > 2]
    picks = picks.assign(share_relevant=(picks["relevant"] - 2) / (picks["calls"] - 2))
    axes = figure(3, 2).ravel()
    report.plot(clean, "Figure 4.3: 7 against 9, clean pool", "error", axes[0])
    report.plot(dirty, "Figure 4.4: all digits in the pool", "error", axes[1])
    report.plot(picks, "Figure 4.5: picks that are relevant", "share_relevant", axes[2])
    report.plot(dirty, "Figure 4.6: size of the training set", "relevant", axes[3])
    for name, curves in (("clean pool", clean), ("all digits", dirty)):
        errors = curves[curves["criterion"] == "ial"].groupby(["relevant", "seed"])["error"].first().unstack()
        errors = errors.dropna(thresh=SEEDS // 2)  # as far as half the seeds get
        axes[4].errorbar(errors.index, errors.mean(axis=1), errors.sem(axis=1), label=name)
    axes[4].set(title="Figure 4.7: IAL by relevant labels", xlabel="relevant labels", ylabel="error")
    axes[4].legend()
    report.plot(zero, "Slides: 0 against 2, 4, 7 and 8", "error", axes[5])
    for panel in axes[1:3]:  # The first panel has the same legend.
        panel.get_legend().remove()
    save("figures_4.3-4.7", axes)
    last = picks[picks["calls"] == CALLS].groupby("criterion", sort=False)["share_relevant"]
    rows = errors_at(clean, "7 against 9, clean", 12, 22, 50) + errors_at(dirty, "7 against 9, all digits", 12, 22, 50)
    rows += [{"setting": "share of picks that are relevant", "calls": CALLS} | {name: spread(v, 2) for name, v in last}]
    rows += errors_at(zero, "0 against 2, 4, 7, 8", 13, 23, 50)
    publish("gp_usps", rows, f"Test error, but for the shares: mean ± standard error over {SEEDS} seeds.")
