"""Every criterion over a grid of shapes, beside the fastest peer. Needs the `bench` extra.

`python -m experiments.speed.grid [work ...]` resumes from `runs/`, and measures the named works again. The code was
tuned on the cells of seeds 1 to 3; the report is on seed 4's.
"""

import json
import sys
import time

import jax
import numpy as np
import pandas as pd

from experiments.common import RESULTS, RUNS, machine, publish, seconds, timings
from experiments.speed import grid_fits, grid_points, grid_rounds, grid_samples
from experiments.speed.grid_common import fastest

SEED, LIMIT = 4, 1e11
STORE = RUNS / f"speed_grid_{jax.default_backend()}.json"
USEFUL_MS, AT_THE_LIMIT = 1.0, 0.6


def arithmetic_peak():
    """Operations a second in the fastest large float32 product that we can find here."""
    x = np.random.default_rng(0).standard_normal((2048, 2048), np.float32)
    product, on_device = jax.jit(lambda x: jax.numpy.matmul(x, x, precision="highest")), jax.device_put(x)
    return 2 * 2048**3 / min(timings(work, 5, 0.5).min() for work in (lambda: x @ x, lambda: product(on_device)))


def measure(cell):
    name, theirs, result = fastest(cell)
    time.sleep(0.02 if name.startswith("PyTorch") else 0.15)  # The peer's threads spin for a while after their work.
    jax.clear_caches()
    first, warm = seconds(cell.ours), [seconds(cell.ours)]
    warm += list(timings(cell.ours, 1, 0.1)) if warm[0] < 1.5 else []
    if cell.check:
        cell.check(cell.ours(), result)
    low, ours, high = np.quantile(warm, [0.25, 0.5, 0.75])
    traffic = timings(cell.traffic, 2, 0).min() if cell.traffic else 0
    row = {"work": cell.work, "shape": cell.shape, "compile_s": max(first - ours, 0), "peer": name, "flops": cell.flops}
    times = {"ours": ours, "ours_low": low, "ours_high": high, "peer": theirs, "traffic": traffic}
    return row | {f"{key}_ms": 1e3 * value for key, value in times.items()}


def summary(work, cells):
    useful = cells[cells["peer_ms"] >= USEFUL_MS]
    slow = useful[useful["speed_up"] < 2]
    low, median, high = useful["speed_up"].quantile([0, 0.5, 1])
    return {
        "work": f"`{work}`",
        "against": " or ".join(sorted({peer.split(",")[0] for peer in cells["peer"]})),
        "cells": len(useful),
        "median speed-up": f"{median:.1f}x",
        "range": f"{low:.1f} to {high:,.1f}",
        "under 2x": len(slow),
        "of those, at the limit": (slow["share"] >= AT_THE_LIMIT).sum() if len(slow) else "",
        "longest compilation, s": f"{cells['compile_s'].max():.1f}",
    }


if __name__ == "__main__":
    again, found = sys.argv[1:], json.loads(STORE.read_text()) if STORE.exists() else {"peak": arithmetic_peak()}
    if again and not STORE.exists():
        sys.exit("This code has measured nothing yet, so the tables would lack the other works. Name no work.")
    STORE.parent.mkdir(parents=True, exist_ok=True)
    for grid in (grid_samples, grid_points, grid_rounds, grid_fits):
        if again and not set(again) & set(grid.WORKS):
            continue
        for cell in grid.cells(SEED, LIMIT, lambda work: not again or work in again):
            if cell.work in again or (not again and cell.work + cell.shape not in found):
                found[cell.work + cell.shape] = measure(cell)
                print(*found[cell.work + cell.shape].values(), file=sys.stderr)
                STORE.write_text(json.dumps(found))
    peak = found.pop("peak")
    table = pd.DataFrame(found.values())
    table["speed_up"] = table["peer_ms"] / table["ours_ms"]
    table["share"] = np.maximum(1e3 * table["flops"] / peak, table["traffic_ms"]) / table["ours_ms"]
    table.to_csv(RESULTS / "speed_grid.csv", index=False, float_format="%.3g")
    rows = [summary(*group) for group in table.groupby("work", sort=False)]
    publish("speed_grid", rows, f"The arithmetic peak is {peak / 1e9:.0f} GFLOP/s. {machine()}")
    shares = [
        {
            "work": f"`{work}`",
            "cells": len(share),
            "median": f"{share.median():.0%}",
            "range": f"{share.min():.0%} to {share.max():.0%}",
        }
        for work in ("dial_regret", "epig", "gp.ial")
        for share in [table[(table["work"] == work) & (table["ours_ms"] >= 10)]["share"]]
    ]
    publish("speed_peak", shares)
