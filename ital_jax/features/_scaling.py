"""Units for the columns, from the pool's own geometry."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Shaped

from ital_jax._eager import namespace

_SAMPLE = 4096  # rows from which the statistics are taken
_CHUNK = 2**22  # values converted at once


class Block(NamedTuple):
    """The next `width` features, which all come from one column of a table. A `Schema` has scaled them already."""

    name: str
    kind: str
    width: int


class Projection(NamedTuple):
    """A map after which a typical distance between two rows of the pool is 1. It is a pytree, and can be traced."""

    centre: Float[Any, "columns"]
    unit: Float[Any, "columns"]
    basis: Float[Any, "columns features"] | None = None
    distance: Any = 1.0
    clip: float = 10.0  # a wild value counts for this many units at most

    def __call__(self, x: Shaped[Any, "points ..."]) -> Float[Any, "points features"]:
        xp, step = namespace(self, x), max(_CHUNK // len(self.centre), 1)
        if xp is not np:
            return self._map(xp, x)
        on_host = jax.tree.map(np.asarray, self)
        return np.concatenate(
            [on_host._map(np, np.asarray(x[start : start + step])) for start in range(0, len(x), step)]
        )

    def _map(self, xp: Any, x: Any) -> Any:
        values = (x.reshape(len(x), -1) - self.centre).astype(np.float32) / self.unit
        values = xp.clip(values, -self.clip, self.clip).astype(np.float32)
        return (values if self.basis is None else values @ self.basis) / xp.asarray(self.distance, np.float32)


def project(
    pool: Shaped[Any, "points ..."], components: int | None = None, scaled: bool = False, used: Any = True
) -> Projection:
    """Learn to centre and scale each column, or all pixels alike.

    Args:
        pool: The rows from which the scales come.
        components: The most principal components to keep. By default, all the columns stay.
        scaled: Whether the columns keep their sizes relative to each other.
        used: Marks the columns that count.

    Returns:
        A function from rows to features.
    """
    xp, rows = namespace(pool), np.sort(np.random.default_rng(0).permutation(len(pool))[:_SAMPLE])
    sample = xp.asarray(pool)[rows].reshape(len(rows), -1).astype(xp.result_type(pool.dtype, np.float32))
    unit = xp.ones(sample.shape[1], np.float32)
    if not scaled:
        unit *= xp.where(sample.std() > 0, sample.std(), 1) if pool.ndim > 2 else column_units(sample)
    projection = Projection(xp.median(sample, 0), xp.where(used, unit, np.inf).astype(np.float32))
    points = projection(sample)
    points -= points.mean(0)
    if components is not None and components < points.shape[1]:
        basis = principal_axes(points, components)
        projection, points = projection._replace(basis=basis), points @ basis
    return projection._replace(distance=typical_distance(points))


def typical_distance(points: Float[Any, "points features"]) -> Any:
    """The median distance between distinct points, or 1 if there are none."""
    xp = namespace(points)
    distances = xp.sort(xp.linalg.norm(points - points[np.random.default_rng(0).permutation(len(points))], axis=1))
    median = distances[len(points) - 1 - (distances > 0).sum() // 2]
    return xp.where(median > 0, median, 1)


def column_units(sample: Float[Any, "points columns"]) -> Float[Any, "columns"]:
    """The deviation without outliers; but for a column that is nearly always the same, a share of its range.

    Args:
        sample: Some rows.

    Returns:
        A number above 0 for each column.
    """
    xp = namespace(sample)
    low, median, high = xp.quantile(sample, np.array([0.005, 0.5, 0.995]), axis=0)
    rare, extent = (sample == median).mean(0) > 0.5, xp.ptp(sample, axis=0)
    unit = xp.maximum(sample.clip(low, high).std(0), xp.where(rare, extent / 4, 0))
    # A yes-or-no column, such as a category's, differs by one unit however rare it is.
    unit = xp.where(((sample == sample.min(0)) | (sample == sample.max(0))).all(0), extent, unit)
    if len(unit) >= 64:  # Many alike columns are pixels or an embedding, which share a unit.
        small, large = xp.quantile(unit, np.array([0.25, 0.95]))
        unit = xp.where(large < 10 * small, xp.maximum(unit, large), unit)
    return xp.where(unit > 0, unit, 1)


def principal_axes(points: Float[Any, "points features"], components: int) -> Float[Any, "features components"]:
    """The directions in which centred points vary most. With very many features, they are found by power iteration.

    Args:
        points: Rows with a mean of 0.
        components: How many directions to find.

    Returns:
        A column for each direction.
    """
    xp, basis = namespace(points), None
    if points.shape[1] > 1024:
        basis = np.random.default_rng(0).standard_normal((points.shape[1], components + 24), np.float32)
        for _ in range(4):
            basis = xp.linalg.qr(points.T @ (points @ basis))[0]
        points = points @ basis
    axes = xp.linalg.eigh(points.T @ points)[1][:, : -components - 1 : -1]
    return axes if basis is None else basis @ axes
