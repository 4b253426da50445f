"""Do an audit's intervals cover the truth, and how many labels does it save?"""

from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.stats import binom

from experiments.common import publish
from experiments.labels import table_tasks
from ital_jax import Learner, estimates, likelihoods, sweeps
from ital_jax.learner import Audit

LABELS, SIZES, DRAWS = 200, (30, 100, 400), 400
TABLES = table_tasks.TUNING_CLASSES + table_tasks.HELD_OUT_CLASSES


def population(name: str) -> pd.DataFrame:
    """The default model's guess and doubt after the first 200 labels, and the truth, for the rest of the pool."""
    path = Path("runs") / sweeps.code_digest() / "audit" / f"{name}.parquet"
    if not path.exists():
        task = table_tasks.make(name, seed=0)
        learner = Learner(task.pool, task="regression" if name in table_tasks.NUMBERS else None)
        learner.tell(range(LABELS), task.answers[:LABELS])
        forecast = learner.likelihood.forecast(learner.posterior, learner.pool)
        guesses, doubts = learner.likelihood.guesses(forecast), learner.likelihood.doubts(forecast)
        path.parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"guess": guesses, "doubt": doubts, "truth": task.answers})[LABELS:].to_parquet(path)
    return pd.read_parquet(path)


def wilson_labels(accuracy: float, width: float) -> float:
    """The size of a uniform sample whose Wilson interval has this width on average."""

    def mean_width(count: float) -> float:
        right = np.arange(round(count) + 1)
        _, low, high = estimates.wilson(right / round(count), count)
        return binom.pmf(right, round(count), accuracy) @ (high - low)

    return brentq(lambda count: mean_width(count) - width, 2, 20_000, xtol=0.1)


def simulate(rows: pd.DataFrame) -> dict[str, Any]:
    """Coverage and the saving for one population, over many audits of each size."""
    guesses, truth = rows["guess"].tolist(), rows["truth"].tolist()
    likelihood = likelihoods.Classes().including(guesses + truth)
    said, actual = likelihood.members(guesses), likelihood.members(truth)
    accuracy, hits = (said & actual).sum() / len(rows), (said & actual).sum(0)
    with np.errstate(invalid="ignore"):
        true = {"precision": hits / said.sum(0), "recall": hits / actual.sum(0), "share": actual.mean(0)}
    results = []
    for seed in range(DRAWS):
        audit = Audit.draw(jax.random.key(seed), likelihood, guesses, rows["doubt"].to_numpy(), most=max(SIZES))
        for size in SIZES:
            found = audit.report({draw.row: truth[draw.row] for draw in audit.draws[:size]}, likelihood)
            _, low, high = found.accuracy
            ends = dict(zip(found.classes, found.classes.to_numpy().T, strict=True))
            missed = [
                (value < ends[f"{n}_low"] - 1e-9) | (value > ends[f"{n}_high"] + 1e-9) for n, value in true.items()
            ]
            results.append([high - low, low <= accuracy <= high, *~np.concatenate(missed)])
    means = np.reshape(results, (DRAWS, len(SIZES), -1)).mean(0)
    savings = {size: wilson_labels(accuracy, width) / size for size, width in zip(SIZES, means[:, 0], strict=True)}
    return {"accuracy": accuracy, "covered": means[:, 1], "classes": means[:, 2:].mean(0).min(), "savings": savings}


def main() -> None:
    results = {name: simulate(population(name)) for name in TABLES}
    rows = [
        {
            "table": name + " (tuning)" * (name in table_tasks.TUNING_CLASSES),
            "accuracy": f"{result['accuracy']:.1%}",
            "covered at " + ", ".join(map(str, SIZES)): ", ".join(f"{share:.0%}" for share in result["covered"]),
            "worst class figure": f"{result['classes']:.0%}",
            **{f"saving at {size}": f"{saving:.2f}" for size, saving in result["savings"].items()},
        }
        for name, result in results.items()
    ]
    savings = pd.DataFrame({name: result["savings"] for name, result in results.items()})
    for group, names in (("all", TABLES), ("held out", table_tasks.HELD_OUT_CLASSES)):
        means = np.exp(np.log(savings[names]).mean(axis=1))
        rows.append({"table": f"**{group}**"} | {f"saving at {size}": f"**{means[size]:.2f}**" for size in SIZES})
    publish("audit", rows, "Bold rows are geometric means.")


if __name__ == "__main__":
    main()
