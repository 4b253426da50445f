"""The estimate of the error, and its forecast of the next 50 labels' gain, against the benchmarks' runs."""

import numpy as np
import pandas as pd

from experiments.common import publish, stored
from experiments.labels import efficiency, table_tasks, tables
from ital_jax import estimates, likelihoods


def cases(names, seeds=tables.SEEDS):
    """One row for each checkpoint of each run on these tables."""
    for name in names:
        for run in tables.runs(name, seeds=seeds):
            for order in ("picked", "in order"):
                for calls, check in run[order].items():
                    later = 1 - np.interp(int(calls) + 50, table_tasks.SCHEDULE, run["quality"])
                    yield judged(check, name in table_tasks.NUMBERS) | {
                        "task": name,
                        "order": order,
                        "calls": int(calls),
                        "later": later,
                    }


def pool_cases():
    for name in efficiency.TUNING + efficiency.HELD_OUT:
        for dirty in (True, False):
            for seed in range(efficiency.SEEDS):
                for calls, check in stored(efficiency.ours, name, dirty, seed)["picked"].items():
                    yield judged(check, False) | {"task": name, "calls": int(calls)}


def judged(check, is_regression):
    """The truth, and what `Learner.estimate` makes of the stored evidence. Where it gives no figure, that is NaN."""
    likelihood = likelihoods.for_task("regression" if is_regression else "classification")
    figure = likelihood.error(*map(np.array, check["evidence"])) if "evidence" in check else [np.nan] * 3
    return {
        "truth": check["error"],
        "numbers": is_regression,
        **dict(zip(("error", "low", "high"), figure, strict=True)),
    }


def summary(name, table):
    known = table.dropna(subset="error")
    understated = (known["truth"] > 2 * known["error"]) & (known["numbers"] | (known["truth"] > known["error"] + 0.03))
    width = (known["high"] - known["low"]) / known["error"].where(known["numbers"], 1)
    widths = {calls: width[known["calls"] == calls].median() for calls in (100, 400)}
    unit = "% of the RMSE" if known["numbers"].all() else " points"
    return {
        "runs": name,
        "cases": len(table),
        "no figure": len(table) - len(known),
        "covered": f"{known['truth'].between(known['low'], known['high']).mean():.0%}",
        "understated": f"{understated.mean():.1%}",
        **{f"median width at {calls}": "" if np.isnan(w) else f"{100 * w:.1f}{unit}" for calls, w in widths.items()},
    }


def gains(table):
    table = table[(table["order"] == "picked") & table["calls"].between(50, 200)].dropna(subset="error")
    for calls, part in table.groupby("calls"):
        forecast, gained = estimates.gain_from(part["error"], calls), part["truth"] - part["later"]
        yield {
            "labels": calls,
            "forecast, points": f"{100 * forecast.mean():.1f}",
            "gained": f"{100 * gained.mean():.1f} ± {100 * gained.sem():.1f}",
            "mean miss": f"{100 * abs(forecast - gained).mean():.1f}",
            "correlation": f"{forecast.corr(gained):.2f}",
        }


if __name__ == "__main__":
    groups = {
        "held-out tables": table_tasks.HELD_OUT_CLASSES,
        "tuning tables": table_tasks.TUNING_CLASSES,
        "text": table_tasks.TEXTS,
    }
    parts = {name: pd.DataFrame(cases(names)) for name, names in groups.items()}
    classes, pools = pd.concat(parts.values(), ignore_index=True), pd.DataFrame(pool_cases())
    parts |= {
        "those three, our picks": classes[classes["order"] == "picked"],
        "those three, file order": classes[classes["order"] == "in order"],
        "dirty and clean pools": pools,
        "**all classes**": pd.concat([classes, pools], ignore_index=True),
        "numbers": pd.DataFrame(cases(table_tasks.NUMBERS)),
    }
    note = "Tables and texts are checked at 20, 50, 100, 200 and 400 labels, and pools at 20, 40 and 60; 5 seeds each."
    publish("estimates", [summary(name, table) for name, table in parts.items()], note)
    publish("gains", list(gains(classes)))
