"""Label efficiency: the defaults of `Learner` beside scikit-activeml's best.

A saving is the geometric mean of the best peer's calls over ours, to its accuracies after 20, 40 and 60 calls.
"""

import sys
from functools import cache

import numpy as np

from experiments.common import figure, publish, save, stored
from experiments.labels.efficiency_peers import STRATEGIES, peers
from experiments.labels.efficiency_tasks import CALLS, RELEVANT, make
from experiments.labels.tables import checkpoint
from ital_jax import IRRELEVANT, Learner, simulate

SEEDS = 5
# The others take an hour, and none has been the best peer on any task. `--all-peers` runs them too.
PEERS = tuple(STRATEGIES) if "--all-peers" in sys.argv else ("random", "core-set", "MaxHerding")


def ours(name, dirty, seed):
    task = make(name, dirty, seed)
    learner, accuracy, checks = Learner(task.pool, task.target, seed=seed), [], {}
    for calls in (20, 40, CALLS):
        accuracy += simulate(learner, task.answers, task.x_test, task.y_test, calls)["accuracy"].tolist()[-20:]
        checks[calls] = checkpoint(learner, task.x_test, task.y_test)
    return {
        "accuracy": accuracy,
        "relevant": 1 - list(learner.answers.values()).count(IRRELEVANT) / CALLS,
        "picked": checks,
    }


def our_curves(name, dirty):
    return np.array([stored(ours, name, dirty, seed)["accuracy"] for seed in range(SEEDS)])


@cache
def best_peer(name, dirty, filtered):
    runs = [stored(peers, name, dirty, filtered, seed, PEERS) for seed in range(SEEDS)]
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


if __name__ == "__main__":
    compare(dirty=True)
    compare(dirty=False)
