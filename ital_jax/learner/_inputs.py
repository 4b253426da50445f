"""Users' data as arrays, with the checks on values that the pure functions leave out."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Array, Float
from scipy import sparse

from ital_jax.models import Points
from ital_jax.tables import Schema

MOST_VALUES = 2**30  # 4 GB in float32
_DENSE_COLUMNS, _SPARSE_COMPONENTS = 1024, 128


def converter(pool: Any, schema: Schema | None) -> tuple[Points, Callable[[str, Any], Points]]:
    """The pool as an array, and a function `(what, data) -> array` for other data of its kind."""
    shape = pool.shape if hasattr(pool, "shape") else np.shape(pool)
    held = shape[0] * (shape[1] if shape[1] <= _DENSE_COLUMNS else _SPARSE_COMPONENTS) if sparse.issparse(pool) else 0
    if (size := held or math.prod(shape)) > MOST_VALUES:
        raise ValueError(f"the pool has {size:,} values, and the limit is {MOST_VALUES:,}")
    to_numbers: Callable[[str, Any], Any] = _densify
    if schema:
        to_numbers = lambda what, table: schema.encode(table, what)  # noqa: E731
    elif sparse.issparse(pool) and shape[1] > _DENSE_COLUMNS:
        to_numbers = _sparse_projection(pool)
    points = check_points("the pool", to_numbers("the pool", pool))
    return points, lambda what, data: check_points(what, to_numbers(what, data), points.shape[1:])


def _densify(what: str, data: Any) -> Any:
    return data.toarray() if sparse.issparse(data) else data


def _sparse_projection(pool: Any) -> Callable[[str, Any], Points]:
    from sklearn.utils.extmath import randomized_svd

    if not np.isfinite((rows := sparse.csr_array(pool, dtype=np.float32)).data).all():
        raise ValueError("the pool has a NaN or infinite feature")
    basis = randomized_svd(rows[:: -(-rows.shape[0] // 20_000)], _SPARSE_COMPONENTS, random_state=0)[2].T

    def project(what: str, data: Any) -> Points:
        if np.shape(data)[1:] != basis.shape[:1]:
            raise ValueError(f"{what} has the shape {np.shape(data)}, but the pool has {len(basis)} columns")
        return np.asarray(data @ basis, np.float32)

    return project


def check_points(what: str, x: Any, like: tuple[int, ...] | None = None) -> Points:
    """`x` as a finite array with one row for each point, whose rows have the shape `like` if that is given."""
    points = np.asarray(x)
    if points.dtype.kind not in "biuf":
        raise ValueError(f"{what} must hold numbers, not {points.dtype}")
    if points.ndim < 2 or not points.size:
        raise ValueError(f"{what} must be shaped [rows, features, ...] and not be empty; got {points.shape}")
    if like is not None and points.shape[1:] != like:
        raise ValueError(f"rows of {what} have the shape {points.shape[1:]}, but the pool's have {like}")
    if not np.isfinite([points.min(), points.max()]).all():
        row = np.argmin(np.isfinite(points).reshape(len(points), -1).all(1))
        raise ValueError(f"row {row} of {what} has a NaN or infinite feature")
    return points


def check_log_probs(samples: Float[Array | np.ndarray, "samples points classes"], points: int) -> None:
    """Refuse what a model returned unless it is log-probabilities, and warn if they are all one model's."""
    values = np.asarray(samples, np.float32)
    if values.ndim != 3 or values.shape[1] != points or values.shape[2] < 2:
        raise ValueError(f"the model's samples must be shaped [samples, {points}, classes >= 2], got {values.shape}")
    with np.errstate(over="ignore"):
        if not (abs(np.exp(values).sum(-1) - 1) < 0.02).all():
            raise ValueError("the model's samples are not log-probabilities: their exponentials must sum to 1")
    if (values == values[0]).all():
        warnings.warn("the posterior samples do not differ, so BALD, EPIG and DIAL are 0; is dropout on?", stacklevel=2)


def check_same_models(draw: Callable[[Points], Array], points: Points) -> None:
    """Refuse a model whose samples at a point change with the other points, as when each example gets its own mask."""
    forward, backward = np.asarray(draw(points)), np.asarray(draw(points[::-1].copy()))
    check_log_probs(forward, len(points))
    if not np.allclose(np.exp(forward), np.exp(backward[:, ::-1]), atol=0.02):
        raise ValueError(
            "the pool's and the target's samples are not the same models: with one key, a sample must be one function "
            "for all points, so share dropout masks across examples"
        )
