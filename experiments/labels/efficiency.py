"""Label efficiency where classes form clusters: the defaults of `Learner` beside the best peer on each task.

A saving is the geometric mean of the best peer's calls over ours, to its accuracies after 20, 40 and 60 calls.
"""

from functools import cache

import numpy as np

from experiments.common import figure, publish, save, stored
from experiments.labels.efficiency_peers import peers
from experiments.labels.efficiency_tasks import CALLS, HELD_OUT, TUNING, make
from experiments.labels.tables import checkpoint
from ital_jax import IRRELEVANT, Learner, simulate

SEEDS = 5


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
def best_peer(name, dirty):
    runs = [stored(peers, name, dirty, seed) for seed in range(SEEDS)]
    curves = {peer: np.array([run[peer] for run in runs]) for peer in runs[0]}
    return max(curves.items(), key=lambda item: item[1].mean())


def savings(our, their):
    """The saving, and then that of each bootstrap resample of the seeds.

    If we never reach a level, its ratio is the peer's calls to our final accuracy, over all our calls.
    """
    counts = np.vstack([np.ones(SEEDS), np.random.default_rng(0).multinomial(SEEDS, np.ones(SEEDS) / SEEDS, 1000)])
    our, their = counts @ our / SEEDS, counts @ their / SEEDS

    def calls(curves, levels):
        reached = curves[:, :, None] >= levels[:, None] - 1e-12
        return np.where(reached.any(1), reached.argmax(1) + 1, np.inf)

    levels = their[:, [19, 39, 59]]
    ratios = calls(their, levels) / calls(our, levels)
    return np.prod(np.where(ratios > 0, ratios, calls(their, our[:, -1:]) / CALLS), 1) ** (1 / 3)


def show(saving):
    low, high = np.quantile(saving[1:], [0.025, 0.975])
    return f"{saving[0]:.1f}x ({low:.1f} to {high:.1f})"


def draw(panel, name, lines):
    for label, curves in lines.items():
        calls, mean, error = np.arange(1, CALLS + 1), curves.mean(0), curves.std(0, ddof=1) / SEEDS**0.5
        panel.plot(calls, mean, label=label)
        panel.fill_between(calls, mean - error, mean + error, alpha=0.18)
    panel.set(title=name, xlabel="oracle calls", ylabel="accuracy")
    panel.legend(fontsize="small", loc="lower right")


def compare(dirty):
    rows, axes, kind = [], figure(3, 2).ravel(), "dirty" if dirty else "clean"
    panels = iter(axes)
    for group, names in (("held out", HELD_OUT), ("tuning", TUNING)):
        found = []
        for name in names:
            our, (peer, their) = our_curves(name, dirty), best_peer(name, dirty)
            found.append(savings(our, their))
            at_20 = {"ours at 20": f"{our[:, 19].mean():.1%}", "peer at 20": f"{their[:, 19].mean():.1%}"}
            rows.append({"task": name, "saving": show(found[-1]), "best peer": peer} | at_20)
            draw(next(panels), name, {"ital_jax": our, peer: their})
        rows.append({"task": f"**{group}**", "saving": f"**{show(np.prod(found, 0) ** (1 / len(found)))}**"})
    publish(f"efficiency_{kind}", rows, f"Brackets are 95% bootstrap intervals over {SEEDS} paired seeds.")
    save(f"efficiency_{kind}", axes)


if __name__ == "__main__":
    compare(dirty=True)
    compare(dirty=False)
