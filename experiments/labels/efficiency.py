"""Label efficiency: the defaults of `Learner` beside scikit-activeml's best, and what each part of them buys.

A saving is the geometric mean of the best peer's calls over ours, to its accuracies after 20, 40 and 60 calls.
"""

from functools import cache, partial

import numpy as np

from experiments.common import figure, publish, save, stored
from experiments.labels.efficiency_peers import peers
from experiments.labels.efficiency_tasks import CALLS, RELEVANT, make
from ital_jax import IRRELEVANT, Learner, models, simulate

SEEDS, ABLATION_SEEDS = 10, 5


class Unaware(models.Manifold):
    """Takes every row for relevant, and throws irrelevant answers away, as the thesis does."""

    def prepare(self, pool, target):
        prepared = super().prepare(pool, target)
        prepared.pool[:, -1] = 1
        return prepared

    def fit(self, key, answers):
        return super().fit(key, answers.relevant())


ABLATIONS = {
    "our model, margin": {"criterion": "margin"},
    "our model, EPIG on 1,000 candidates": {"criterion": "epig", "candidates": 1000},
    "our model, random": {"criterion": "random"},
    "no model of the candidate's relevance": {"model": Unaware()},
    "no graph in the kernel": {"model": models.Manifold(shares=(0.0,))},
}


def ours(name, dirty, variant, seed):
    task = make(name, dirty, seed)
    learner = Learner(task.pool, task.target, seed=seed, **ABLATIONS.get(variant, {}))
    accuracy = simulate(learner, task.answers, task.x_test, task.y_test, CALLS)["accuracy"].tolist()
    return {"accuracy": accuracy, "relevant": 1 - list(learner.answers.values()).count(IRRELEVANT) / CALLS}


def our_curves(name, dirty, variant="defaults", field="accuracy", seeds=SEEDS):
    return np.array([stored(ours, name, dirty, variant, seed)[field] for seed in range(seeds)])


@cache
def best_peer(name, dirty, filtered):
    runs = [stored(peers, name, dirty, filtered, seed) for seed in range(SEEDS)]
    curves = {peer: np.array([run[peer] for run in runs]) for peer in runs[0]}
    return max(curves.items(), key=lambda item: item[1].mean())


def savings(our, their):
    """The saving, and then that of each bootstrap resample of the seeds. It is 0 if we never reach a level."""
    seeds = len(our)
    counts = np.vstack([np.ones(seeds), np.random.default_rng(0).multinomial(seeds, np.ones(seeds) / seeds, 1000)])
    our, their = counts @ our / seeds, counts @ their[:seeds] / seeds

    def calls(curves):
        reached = curves[:, :, None] >= their[:, None, [19, 39, 59]] - 1e-12
        return np.where(reached.any(1), reached.argmax(1) + 1, np.inf)

    return np.prod(calls(their) / calls(our), 1) ** (1 / 3)


def show(saving):
    low, high = np.quantile(saving[1:], [0.025, 0.975])
    return f"{saving[0]:.1f}x ({low:.1f} to {high:.1f})" if saving[0] else "not reached"


def compare(dirty):
    rows, axes, totals = [], figure(3, 2).ravel(), {False: [], True: []}
    for panel, name in zip(axes, RELEVANT, strict=True):
        our, row = our_curves(name, dirty), {"task": name}
        lines = {"ital_jax": our}
        for filtered, pool in ((False, "whole pool"), (True, "filtered pool")):
            peer, their = best_peer(name, dirty, filtered)
            totals[filtered].append(savings(our, their))
            row |= {f"saving, {pool}": show(totals[filtered][-1]), f"best peer, {pool}": peer}
            lines[f"{peer} ({pool})"] = their
        rows.append(row)
        for label, curves in lines.items():
            calls, mean, error = np.arange(1, CALLS + 1), curves.mean(0), curves.std(0, ddof=1) / SEEDS**0.5
            panel.plot(calls, mean, label=label)
            panel.fill_between(calls, mean - error, mean + error, alpha=0.18)
        panel.set(title=name, xlabel="oracle calls", ylabel="accuracy")
        panel.legend(fontsize="small", loc="lower right")
    kind, (whole, filtered) = (
        "dirty" if dirty else "clean",
        (np.prod(part, 0) ** (1 / len(part)) for part in totals.values()),
    )
    rows.append({"task": "**all**", "saving, whole pool": show(whole), "saving, filtered pool": show(filtered)})
    publish(f"efficiency_{kind}", rows, f"Brackets are 95% bootstrap intervals over {SEEDS} paired seeds.")
    save(f"efficiency_{kind}", axes)


def ablate():
    runs = partial(our_curves, seeds=ABLATION_SEEDS)
    for variant in ("defaults", *ABLATIONS):
        curves = np.array([runs(name, True, variant) for name in RELEVANT]).mean(0)
        row = {"variant": variant}
        for calls in (10, 20, 60):
            row[f"accuracy at {calls}"] = (
                f"{curves[:, calls - 1].mean():.1%} ± {curves[:, calls - 1].std(ddof=1) / ABLATION_SEEDS**0.5:.1%}"
            )
        whole = [savings(runs(name, True, variant), best_peer(name, True, False)[1]) for name in RELEVANT]
        relevant = np.mean([runs(name, True, variant, "relevant") for name in RELEVANT])
        yield row | {"relevant": f"{relevant:.0%}", "saving, whole pool": show(np.prod(whole, 0) ** (1 / len(whole)))}


if __name__ == "__main__":
    compare(dirty=True)
    compare(dirty=False)
    publish(
        "efficiency_ablation",
        list(ablate()),
        f"The mean over the six dirty pools ± its standard error over {ABLATION_SEEDS} seeds.",
    )
