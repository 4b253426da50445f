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


class Measure(NamedTuple):
    """The column by which curves are judged. `sign` is 1 if higher is better, and -1 if lower is."""

    column: str
    name: str
    sign: int

    def show(self, value: float, decimals: int = 1) -> str:
        return f"{value:.{decimals}%}" if self.sign > 0 else f"{float(f'{value:.3g}'):,g}"


def measure_of(curves: pd.DataFrame) -> Measure:
    """RMSE for numbers, recall for a search, and otherwise accuracy."""
    column = next((name for name in ("rmse", "recall") if name in curves), "accuracy")
    return Measure(column, "RMSE", -1) if column == "rmse" else Measure(column, column, 1)


def by_seed(curves: pd.DataFrame, column: str = "accuracy") -> pd.DataFrame:
    """One criterion's curves, with a column for each seed. An unfinished run ends in NaN.

    Args:
        curves: One criterion's learning curves.
        column: The figure that is wanted.

    Returns:
        A table indexed by the calls.
    """
    return curves.pivot(index="calls", columns="seed", values=column)


def calls_to_reach(curves: pd.DataFrame, accuracy: float) -> Reach:
    """Where one criterion's mean curve first reaches `accuracy`, or that recall, or falls to that RMSE.

    The mean is over the seeds that have got that far.

    Args:
        curves: One criterion's learning curves.
        accuracy: The level.

    Returns:
        The calls, with their interval over the seeds.
    """
    column, _, sign = measure_of(curves)
    frame = by_seed(curves, column)
    calls, seeds = frame.index.to_numpy(), frame.shape[1]
    # How often each seed counts: once for the estimate, and then as in each resample.
    counts = np.vstack(
        [np.ones(seeds), np.random.default_rng(0).multinomial(seeds, np.ones(seeds) / seeds, _RESAMPLES)]
    ).T
    measured = frame.notna().to_numpy() @ counts
    means = frame.fillna(0).to_numpy(float) @ counts / np.maximum(measured, 1)
    reached = (measured > 0) & (sign * (means - accuracy) >= -1e-12 * abs(accuracy))
    first = np.where(reached.any(0), calls[reached.argmax(0)], np.inf)
    low, high = np.quantile(first[1:], [0.025, 0.975], method="nearest")
    return Reach(float(first[0]), float(low), float(high), int(calls[-1]))
