"""Every public pure function, cold and warm, on few candidates and on many."""

import jax
import numpy as np
import pandas as pd

from experiments.common import RESULTS, machine, publish, timings
from experiments.speed import catalogue

if __name__ == "__main__":
    rows = []
    for size in (211, 20_011):
        calls = catalogue.calls(size)
        jax.clear_caches()
        for name, call in calls.items():
            first, *warm = timings(call, 1, 0.02)
            rows.append({"function": name, "candidates": size, "first_s": first, "warm_ms": 1e3 * np.median(warm)})
    table = pd.DataFrame(rows)
    table.to_csv(RESULTS / "speed_functions.csv", index=False, float_format="%.3g")
    layers = [
        {
            "layer": f"`{layer}`",
            "functions": group["function"].nunique(),
            "median first call, s": f"{group['first_s'].median():.1f}",
            "longest first call, s": "{first_s:.1f} (`{function}`)".format(**group.loc[group["first_s"].idxmax()]),
        }
        for layer, group in table.groupby(table["function"].str.split(".").str[0], sort=False)
    ]
    publish("speed_functions", layers, machine())
