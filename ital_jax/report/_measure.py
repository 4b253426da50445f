"""The measure of label efficiency: oracle calls to reach an accuracy."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_RESAMPLES = 2000


class Reach(NamedTuple):
    """Calls to reach an accuracy, and the 95% bootstrap interval over seeds. Each is `inf` beyond the budget."""

    calls: float
    low: float
    high: float
    budget: int

    def __str__(self) -> str:
        calls, low, high = (f"{value:.0f}" if np.isfinite(value) else f"> {self.budget}" for value in self[:3])
        return calls if low == high else f"{calls} ({low} to {high})"


def by_seed(curves: pd.DataFrame, column: str = "accuracy") -> pd.DataFrame:
    """One criterion's curves, with a column for each seed. An unfinished run ends in NaN."""
    return curves.pivot(index="calls", columns="seed", values=column)


def calls_to_reach(curves: pd.DataFrame, accuracy: float) -> Reach:
    """Where one criterion's mean curve first reaches `accuracy`. The mean is over the seeds that have got that far."""
    frame = by_seed(curves)
    calls, seeds = frame.index.to_numpy(), frame.shape[1]
    # How often each seed counts: once for the estimate, and then as in each resample.
    counts = np.vstack(
        [np.ones(seeds), np.random.default_rng(0).multinomial(seeds, np.ones(seeds) / seeds, _RESAMPLES)]
    ).T
    means = frame.fillna(0).to_numpy() @ counts / np.maximum(frame.notna().to_numpy() @ counts, 1)
    reached = means >= accuracy - 1e-12
    first = np.where(reached.any(0), calls[reached.argmax(0)], np.inf)
    low, high = np.quantile(first[1:], [0.025, 0.975], method="nearest")
    return Reach(float(first[0]), float(low), float(high), int(calls[-1]))
