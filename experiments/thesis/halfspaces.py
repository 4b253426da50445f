"""Figures 3.7 to 3.13, and the default rule beside Algorithm 1. The error is the angle to the normal over π."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from sklearn.svm import LinearSVC

from experiments.common import figure, publish, save
from ital_jax import channels, separators

TRIALS = 40


def error(found, normal):
    return 2 * jnp.arcsin(jnp.linalg.norm(found / jnp.linalg.norm(found) - normal) / 2) / jnp.pi


@partial(jax.jit, static_argnames=("dim", "budget", "rule", "known"))
def errors(dim, budget, transition, rule, seeds, known=True):
    def trial(seed):
        normal_key, start_key, play_key = jax.random.split(jax.random.key(seed), 3)
        normal = jax.random.normal(normal_key, (dim,))
        normal /= jnp.linalg.norm(normal)
        search = separators.start(start_key, dim, budget, transition if known else None, rule=rule)
        return error(separators.play(play_key, search, normal, transition, budget).normal(), normal)

    return jax.lax.map(trial, seeds)


def svm_error(dim, budget, transition, seed):
    random = np.random.default_rng(seed)
    x, normal = random.normal(size=(budget, dim)), np.eye(dim)[0]
    y = random.random(budget) < np.asarray(transition)[(x @ normal > 0) * 1, 1]
    return min(error(LinearSVC(C=c, fit_intercept=False).fit(x, y).coef_[0], normal) for c in (0.01, 0.1, 1))


def against_labels():
    """The SVM gets the best of three penalties in hindsight."""
    axes = figure(2, 2).ravel()
    for panel, (dim, p) in zip(axes, [(200, 1e-4), (500, 1e-4), (200, 1e-3), (200, 1e-2)], strict=True):
        transition, budgets = separators.binary_channel(p, 1e-3), (dim * np.array([5, 10, 15, 20])).tolist()
        for rule, name in (("thesis", "SPM (Algorithm 1)"), ("pivoted", "default rule")):
            panel.semilogy(
                budgets, [errors(dim, n, transition, rule, np.arange(10)).mean() for n in budgets], "o-", label=name
            )
        panel.plot(budgets, [svm_error(dim, n, transition, 0) for n in budgets], "s-", label="passive SVM, one trial")
        panel.plot(
            budgets, 2 ** (-np.array(budgets) * channels.capacity(transition)[0] / dim), "k--", label="$2^{-nC/d}$"
        )
        panel.set(title=f"d = {dim}, p = {p:g}, q = 0.001", xlabel="labels", ylabel="mean error, 10 trials")
    axes[0].legend()
    save("figures_3.12-3.13", axes)


def closing_in():
    normal, transition = jnp.array([2.0, -1, 2]) / 3, separators.binary_channel(0.1, 0.02)
    search, axes, estimates = separators.start(jax.random.key(0), 3, 60, transition, rule="thesis"), figure(3), []
    for call in range(60):
        if call >= 20 and call % 20 in (0, 3, 6, 10):
            edges, cdf = (part[: call % 20 + 2] for part in search.angle.posterior(transition))
            axes[call // 20 - 1].stairs(
                np.diff(cdf) / np.diff(edges) / 180, 180 * (edges - 0.5), label=f"{call % 20} labels"
            )
        if call >= 20:
            estimates.append(180 * (search.angle.posterior(transition).quantile(0.5) - 0.5))
        search = separators.play(jax.random.key(call), search, normal, transition, 1)
    truths = np.degrees([np.arctan(-1 / 2), np.arcsin(2 / 3)])
    for i, name in enumerate(("azimuth (Figures 3.7, 3.8)", "elevation (Figures 3.9, 3.10)")):
        axes[i].axvline(truths[i], color="k", linestyle=":", label="truth")
        axes[i].set(title=name, xlabel="degrees", ylabel="posterior density", yscale="log")
        axes[i].legend()
        axes[2].semilogy(abs(np.reshape(estimates, (2, 20))[i] - truths[i]), label=name.split()[0])
    axes[2].set(title="Figure 3.11: the angles converge", xlabel="labels", ylabel="error, degrees")
    axes[2].legend()
    save("figures_3.7-3.11", axes)


def summary():
    for p, q, budget, rule, known in [
        (1e-4, 1e-3, 4000, "thesis", True),
        (1e-4, 1e-3, 4000, "pivoted", True),
        (0.1, 0.02, 8000, "thesis", True),
        (0.1, 0.02, 8000, "pivoted", True),
        (0.1, 0.02, 8000, "pivoted", False),
        (0.1, 0.02, 8400, "pivoted", False),
    ]:
        found = np.asarray(errors(200, budget, separators.binary_channel(p, q), rule, np.arange(TRIALS), known))
        low, median, high = np.quantile(found, [0.25, 0.5, 0.75])
        yield {
            "p, q": f"{p:g}, {q:g}" + ("" if known else ", not given"),
            "labels": budget,
            "rule": {"thesis": "Algorithm 1", "pivoted": "default"}[rule],
            "mean error ± s.e.": f"{found.mean():.1e} ± {found.std(ddof=1) / TRIALS**0.5:.0e}",
            "median (quartiles)": f"{median:.1e} ({low:.1e} to {high:.1e})",
        }


if __name__ == "__main__":
    with jax.enable_x64():
        publish("halfspaces", list(summary()), f"d = 200, {TRIALS} random normals.")
        closing_in()
        against_labels()
