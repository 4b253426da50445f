"""The table and the plot of a set of curves."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ital_jax._storage import replacing
from ital_jax.report._measure import by_seed, calls_to_reach, measure_of


def table(curves: pd.DataFrame, levels: Sequence[float] | None = None) -> pd.DataFrame:
    """For each criterion, the calls to reach each accuracy, and the mean and deviation of the final accuracy.

    The default levels are the best criterion's highest multiple of 5%, and 10 and 20 points below it. Curves of a
    search are judged likewise by recall. Those of numbers are judged by RMSE, at 50%, 20% and 5% above the lowest.

    Args:
        curves: Learning curves, as from `sweeps.compare`.
        levels: The accuracies, recalls or RMSEs to report.

    Returns:
        A row of text for each criterion.

    Examples:
        >>> points = [("mine", 0, 10, 0.7, 10), ("mine", 0, 20, 0.9, 20)]
        >>> curves = pd.DataFrame(points, columns=["criterion", "seed", "calls", "accuracy", "relevant"])
        >>> table(curves, [0.8])["calls to 80%"].tolist()
        ['20']
    """
    groups, measure = dict(list(curves.groupby("criterion", sort=False))), measure_of(curves)
    means = pd.concat([by_seed(group, measure.column).mean(axis=1) for group in groups.values()])
    if levels is None and measure.sign < 0:
        levels = [float(f"{means.min() * factor:.3g}") for factor in (1.5, 1.2, 1.05)]
    elif levels is None:
        top = np.floor(means.max() * 20 + 1e-9)
        levels = [step / 20 for step in (top - 4, top - 2, top) if step > 0]

    def row(criterion: str, group: pd.DataFrame) -> dict[str, str]:
        final, relevant = by_seed(group, measure.column).iloc[-1].dropna(), by_seed(group, "relevant").iloc[-1]
        seeds, finished = group["seed"].nunique(), (group["calls"] == curves["calls"].max()).sum()
        spread = f" ± {measure.show(final.std())}" if len(final) > 1 else ""
        return {
            "criterion": criterion,
            "seeds": f"{seeds} ({seeds - finished} unfinished)" if finished < seeds else str(seeds),
            **{f"calls to {measure.show(level, 0)}": str(calls_to_reach(group, level)) for level in levels},
            measure.name: f"{measure.show(final.mean())}{spread} at {final.name}",
            "relevant": f"{relevant.mean() / final.name:.0%}",
        }

    return pd.DataFrame([row(*item) for item in groups.items()])


def markdown(frame: pd.DataFrame) -> str:
    """`frame` as a Markdown table, aligned so that it also reads well in a terminal.

    Args:
        frame: Any table.

    Returns:
        The text.
    """
    cells = [list(map(str, row)) for row in [frame.columns, *frame.to_numpy(object)]]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in cells)


def plot(curves: pd.DataFrame, title: str = "", column: str | None = None, axes: Axes | None = None) -> Figure:
    """Each criterion's mean curve against oracle calls, in a band of one standard error over seeds.

    Args:
        curves: Learning curves, as from `sweeps.compare`.
        title: The plot's title.
        column: What to plot. By default, what the table reports: accuracy, recall or RMSE.
        axes: Where to draw. By default, in a new figure.

    Returns:
        The figure.
    """
    column = column or measure_of(curves).column
    axes = axes or Figure(figsize=(6.4, 4), layout="constrained").subplots()
    for criterion, group in curves.groupby("criterion", sort=False):
        frame = by_seed(group, column)
        mean, error = frame.mean(axis=1), frame.sem(axis=1).fillna(0)
        (line,) = axes.plot(mean, label=criterion, color="0.45" if criterion == "random" else None)
        axes.fill_between(frame.index, mean - error, mean + error, color=line.get_color(), alpha=0.18, linewidth=0)
    axes.set(xlabel="oracle calls", ylabel=column.replace("_", " "))
    axes.set_title(title, parse_math=False)
    axes.locator_params("x", integer=True, nbins=6, steps=[1, 2, 5, 10])
    axes.grid(alpha=0.3)
    axes.legend(
        title=f"mean ± s.e., {curves['seed'].nunique()} seeds",
        title_fontsize="small",
        fontsize="small",
        labelspacing=0.2,
        framealpha=0.6,
    )
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure


def write(curves: pd.DataFrame, folder: Path, title: str = "", levels: Sequence[float] | None = None) -> str:
    """Write `curves.csv`, `curves.png` and `table.md`.

    Args:
        curves: Learning curves, as from `sweeps.compare`.
        folder: Where they go.
        title: The plot's title.
        levels: The accuracies, recalls or RMSEs to report.

    Returns:
        The table, in Markdown.

    Raises:
        ValueError: If the curves are empty.
    """
    if curves.empty:
        raise ValueError(f"no run in {folder} has measured anything yet")
    text = markdown(table(curves, levels))
    with replacing(folder / "curves.csv") as path:
        curves.to_csv(path, index=False, float_format="%.6g")
    with replacing(folder / "curves.png") as path:
        plot(curves, title).savefig(path, dpi=110)
    with replacing(folder / "table.md") as path:
        path.write_text(text, encoding="utf-8")
    return text
