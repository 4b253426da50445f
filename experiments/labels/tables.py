"""The default model on ordinary tables and texts, beside the best peer on each.

`python -m experiments.labels.tables` runs what is missing and writes the tables. With names, as in `... churn credit`,
it only runs those, so that several processes can share the work.
"""

import sys
import warnings

import numpy as np

from experiments.common import publish, stored
from experiments.labels import table_tasks as tasks
from experiments.labels.savings import saving
from experiments.labels.table_peers import peer_curves
from ital_jax import Learner

SEEDS = range(5)
CHECKPOINTS = (20, 50, 100, 200, 400)
GROUPS = {
    "classes": {"held out": tasks.HELD_OUT_CLASSES, "tuning": tasks.TUNING_CLASSES},
    "numbers": {"held out": tasks.HELD_OUT_NUMBERS, "tuning": tasks.TUNING_NUMBERS},
    "text": {"all": tasks.TEXTS},
}


def calibration_error(confidence, right):
    """The mean gap between confidence and accuracy, over ten bins of confidence."""
    bins = np.minimum(10 * confidence, 9).astype(int)
    return float(abs(np.bincount(bins, confidence - right)).sum() / len(right))


def checkpoint(learner, x_test, y_test):
    """The true error, and what the learner's estimate of it is computed from."""
    losses = learner.likelihood.losses(learner.predict(x_test).tolist(), y_test.tolist())
    record = {"error": losses.mean() ** (0.5 if learner.regression else 1)}
    if learner.regression:
        low, high = learner.posterior.interval(x_test)
        record["covered"] = float(np.mean((low <= y_test) & (y_test <= high)))
    else:
        record["calibration"] = calibration_error(learner.predict_proba(x_test).max(1), 1 - losses)
    if len(set(learner.answers.values())) > 1 and np.isfinite(learner.expected_error()):
        record["evidence"] = [part.tolist() for part in learner.evidence()]
    return record


def predictions(learner, task, variant):
    if variant != "rare":
        return learner.predict(task.x_test)
    # As the peers do, for balanced accuracy.
    probs = learner.predict_proba(task.x_test) / learner.predict_proba(learner.pool).mean(0)
    return np.array(learner.classes)[probs.argmax(1)]


def ours(name, variant, seed):
    """One run by our picks; and on plain tables, the checkpoints again with the labels in the pool's own order."""
    task, kind = tasks.make(name, seed, variant), "regression" if name in tasks.NUMBERS else None
    learner = Learner(task.pool, task.target, task=kind, seed=seed)
    run = {"quality": [], "picked": {}, "in order": {}}
    for calls in tasks.SCHEDULE:
        rows = learner.ask(calls - len(learner.answers))
        learner.tell(rows, task.answers[rows])
        run["quality"].append(tasks.quality(name, variant, task.y_test, predictions(learner, task, variant)))
        if calls in CHECKPOINTS and variant == "plain":
            run["picked"][calls] = checkpoint(learner, task.x_test, task.y_test)
    run["rows"] = list(learner.answers)
    learner.forget(run["rows"])
    for calls in CHECKPOINTS if variant == "plain" else ():
        learner.tell(range(calls), task.answers[:calls])
        run["in order"][calls] = checkpoint(learner, task.x_test, task.y_test)
    return run


def runs(name, variant="plain", seeds=SEEDS):
    with warnings.catch_warnings(action="ignore"):
        return [stored(ours, name, variant, seed) for seed in seeds]


def curves(name, variant="plain", seeds=SEEDS):
    return np.array([run["quality"] for run in runs(name, variant, seeds)])


def show(result):
    return f"{result.factor:.2f}x ({result.low:.2f} to {result.high:.2f})"


def geometric(results):
    return f"**{np.exp(np.mean([np.log(result.factor) for result in results])):.2f}x**"


def at(curves, calls, name):
    value = curves[:, tasks.SCHEDULE.index(calls)].mean()
    return f"{-value:,.4g}" if name in tasks.NUMBERS else f"{value:.1%}"


def compare(group):
    for part, names in GROUPS[group].items():
        best, against_random = [], []
        for name in names:
            our, peers = curves(name), peer_curves(name, "plain", SEEDS)
            best.append(saving(our, peers))
            against_random.append(saving(our, {peer: curve for peer, curve in peers.items() if ", random" in peer}))
            checks = [run["picked"][str(calls)] for run in runs(name) for calls in CHECKPOINTS[2:]]
            honesty = (
                {"90% intervals cover": f"{np.mean([check['covered'] for check in checks]):.0%}"}
                if group == "numbers"
                else {"calibration error": f"{np.mean([check['calibration'] for check in checks]):.3f}"}
            )
            yield {
                "task": name,
                "saving": show(best[-1]),
                "best peer": best[-1].peer,
                "against random picks": f"{against_random[-1].factor:.2f}x",
                "ours at 200": at(our, 200, name),
                "peer at 200": at(peers[best[-1].peer], 200, name),
            } | honesty
        yield {"task": f"**{part}**", "saving": geometric(best), "against random picks": geometric(against_random)}


def variants():
    for variant, names in tasks.VARIANTS.items():
        for name in names:
            our, peers = curves(name, variant), peer_curves(name, variant, SEEDS)
            result = saving(our, peers)
            plain = at(curves(name), 200, name) if variant.startswith("nois") else ""
            yield {
                "variant": variant.replace("_", " "),
                "task": name,
                "saving": show(result),
                "best peer": result.peer,
                "ours at 200": at(our, 200, name),
                "peer at 200": at(peers[result.peer], 200, name),
                "ours without the noise": plain,
            }


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        name, _, variant = argument.partition(":")
        variant = variant or "plain"
        peers = peer_curves(name, variant, SEEDS)
        print(argument, saving(curves(name, variant), peers), flush=True)
    if not sys.argv[1:]:
        note = f"Brackets are 95% bootstrap intervals over {len(SEEDS)} paired seeds. Bold rows are geometric means."
        for group in GROUPS:
            publish(f"tables_{group}", list(compare(group)), note)
        publish("tables_variants", list(variants()), f"Over {len(SEEDS)} paired seeds.")
