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
    """One criterion's curves, with a row for each number of calls that every seed has measured."""
    return curves.pivot(index="calls", columns="seed", values=column).dropna()


def resampling_weights(seeds: int) -> np.ndarray:
    """`[seeds, resamples]`: a product with it gives bootstrap means. It is fixed, so that comparisons are paired."""
    return np.random.default_rng(0).multinomial(seeds, np.full(seeds, 1 / seeds), _RESAMPLES).T / seeds


def first_reach(calls: np.ndarray, means: np.ndarray, accuracy: float | np.ndarray) -> np.ndarray:
    """Where each column of `means` first reaches `accuracy`, or `inf`."""
    reached = means >= accuracy - 1e-12
    return np.where(reached.any(0), calls[reached.argmax(0)], np.inf)


def calls_to_reach(curves: pd.DataFrame, accuracy: float) -> Reach:
    """Where one criterion's mean curve over seeds first reaches `accuracy`."""
    frame = by_seed(curves)
    calls, values = frame.index.to_numpy(), frame.to_numpy()
    resampled = first_reach(calls, values @ resampling_weights(values.shape[1]), accuracy)
    low, high = np.quantile(resampled, [0.025, 0.975], method="nearest")
    return Reach(float(first_reach(calls, values.mean(1), accuracy)), float(low), float(high), int(calls[-1]))
