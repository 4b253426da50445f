"""What the grids share: how cells are drawn, and how a peer is timed."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from experiments.common import seconds, timings

LARGE = 2**22 if jax.default_backend() == "cpu" else 2**28  # values in the largest block that a peer tries
_last = {}


class Cell(NamedTuple):
    """`peers` maps names to forms `(rows) -> result` that do the work for the first `rows` of the `size` candidates.

    With no `size`, they take no argument. `check(ours, theirs)` raises if the results differ. `flops` and
    `traffic`, which only moves the data that the work must move, give the least time that the machine allows.
    """

    work: str
    shape: str
    ours: Callable
    peers: list[tuple[str, Callable]] = []
    size: int | None = None
    check: Callable[[Any, Any], None] | None = None
    flops: float = 0
    traffic: Callable | None = None


def close(ours, theirs):
    """Raise an AssertionError unless our first rows agree with the peer's.

    Many scores are far below any fixed tolerance, so the error is also measured against the size of the peer's result.
    """
    theirs = np.array(theirs.tolist())
    errors = abs(np.asarray(ours)[: len(theirs)] - theirs)
    # Rounding decides a few of DIAL's near ties, and the peers' differences of entropies are less precise than ours.
    assert np.median(errors) < 1e-3, f"The median error is {np.median(errors):.2g}."
    size = abs(theirs).mean()
    assert errors.mean() <= 0.1 * size, f"The mean error is {errors.mean():.2g}, in results of size {size:.2g}."


def crossings(seed, *factors):
    """Sixteen cells in which any two of up to five factors meet at all four levels. The seed shuffles levels."""
    random = np.random.default_rng(seed)
    levels = [[factor[i] for i in random.permutation(4)] for factor in factors]
    times = [[0, 0, 0, 0], [0, 1, 2, 3], [0, 2, 3, 1], [0, 3, 1, 2]]  # the field with four elements
    for a, b in np.ndindex(4, 4):
        yield [level[i] for level, i in zip(levels, (a, *(b ^ row[a] for row in times)), strict=False)]


def _estimate(form, size, enough):
    """Seconds for all `size` rows, and the rows timed. A form that takes long is timed on fewer, and extrapolated."""
    rows, before = 1, None
    while True:
        work = partial(form, rows)
        time = seconds(work)
        time = min(time, *timings(work, 0, 0.005)) if time < 0.3 else time
        if rows == size:
            return time, rows
        if before and time > max(enough, 1.5 * before[1]):
            total = time + (size - rows) * (time - before[1]) / (rows - before[0])
            return (total, rows) if total > 5 * enough else (min(timings(partial(form, size), 1, 0)), size)
        before, rows = (rows, time), min(rows * int(np.clip(1.5 * enough / time, 2, 32)), size)


def fastest(cell):
    """The name and seconds of the fastest form, and its result."""
    if cell.size is None:
        trials = [(np.median(timings(form, 1, 0.1)[1:]), name, form) for name, form in cell.peers]
        time, name, form = min(trials, key=lambda trial: trial[0])
        return name, float(time), form() if cell.check else None
    if cell.peers != _last.get("peers"):  # Cells in a row may share them.
        name, form = min(cell.peers, key=lambda peer: _estimate(peer[1], cell.size, 0.015)[0])
        _last.update(peers=cell.peers, best=(name, form, *_estimate(form, cell.size, 0.08)))
    name, form, time, rows = _last["best"]
    return name, time, form(rows) if cell.check else None
