"""Units for the columns, from the pool's own geometry."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Shaped

_SAMPLE = 4096  # rows from which the statistics are taken
_CHUNK = 2**22  # values converted at once


class Block(NamedTuple):
    """The next `width` features, which all come from one column of a table. A `Schema` has scaled them already."""

    name: str
    kind: str
    width: int


class Projection(NamedTuple):
    """A map after which a typical distance between two rows of the pool is 1."""

    centre: Float[np.ndarray, "columns"]
    unit: Float[np.ndarray, "columns"]
    basis: Float[np.ndarray, "columns features"] | None = None
    distance: float = 1.0
    clip: float = 10.0  # a wild value counts for this many units at most

    def __call__(self, x: Shaped[np.ndarray, "points ..."]) -> Float[np.ndarray, "points features"]:
        step = max(_CHUNK // len(self.centre), 1)
        return np.concatenate([self._map(x[start : start + step]) for start in range(0, len(x), step)])

    def _map(self, x: np.ndarray) -> np.ndarray:
        values = (x.reshape(len(x), -1) - self.centre).astype(np.float32, copy=False)
        values /= self.unit
        values.clip(-self.clip, self.clip, out=values)
        return (values if self.basis is None else values @ self.basis) / np.float32(self.distance)


def project(pool: Shaped[np.ndarray, "points ..."], components: int | None = None, scaled: bool = False) -> Projection:
    """Centre and scale each column, or all pixels alike, and keep at most `components` principal components.

    With `scaled`, the columns keep their sizes relative to each other.
    """
    rows = np.random.default_rng(0).permutation(len(pool))[:_SAMPLE]
    sample = pool[np.sort(rows)].reshape(len(rows), -1).astype(np.result_type(pool.dtype, np.float32))
    unit = np.full(sample.shape[1], sample.std() or 1) if pool.ndim > 2 else column_units(sample)
    projection = Projection(np.median(sample, 0), np.ones_like(unit, np.float32) if scaled else unit.astype(np.float32))
    points = projection(sample)
    points -= points.mean(0)
    if components is not None and components < points.shape[1]:
        basis = _principal_axes(points, components)
        projection, points = projection._replace(basis=basis), points @ basis
    return projection._replace(distance=typical_distance(points))


def typical_distance(points: Float[np.ndarray, "points features"]) -> float:
    """The median distance between distinct points, or 1 if there are none."""
    distances = np.linalg.norm(points - np.random.default_rng(0).permutation(points), axis=1)
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def column_units(sample: np.ndarray) -> np.ndarray:
    """The deviation without outliers; but for a column that is nearly always the same, a share of its range."""
    low, high = np.quantile(sample, [0.005, 0.995], axis=0)
    rare = (sample == np.median(sample, 0)).mean(0) > 0.5
    unit = np.maximum(sample.clip(low, high).std(0), np.where(rare, np.ptp(sample, axis=0) / 4, 0))
    # A yes-or-no column, such as a category's, differs by one unit however rare it is.
    unit = np.where(((sample == sample.min(0)) | (sample == sample.max(0))).all(0), np.ptp(sample, axis=0), unit)
    small, large = np.quantile(unit, [0.25, 0.95])
    if len(unit) >= 64 and large < 10 * small:  # Many alike columns are pixels or an embedding, which share a unit.
        unit = np.maximum(unit, large)
    return np.where(unit > 0, unit, 1)


def _principal_axes(points: np.ndarray, components: int) -> np.ndarray:
    if points.shape[1] <= 2048:
        return np.linalg.eigh(points.T @ points)[1][:, : -components - 1 : -1]
    from sklearn.utils.extmath import randomized_svd  # Slow to import, and narrower data does not need it.

    return randomized_svd(points, components, random_state=0)[2].T
