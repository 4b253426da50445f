"""The checks on values that the pure functions leave out."""

import warnings
from typing import Any

import numpy as np
from jaxtyping import Array, Float

from ital_jax.models import Points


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


def check_log_probs(samples: Float[Array, "samples points classes"], points: int) -> None:
    """Refuse what a model returned unless it is log-probabilities, and warn if they are all one model's."""
    values = np.asarray(samples, np.float32)
    if values.ndim != 3 or values.shape[1] != points or values.shape[2] < 2:
        raise ValueError(f"the model's samples must be shaped [samples, {points}, classes >= 2], got {values.shape}")
    with np.errstate(over="ignore"):
        if not (abs(np.exp(values).sum(-1) - 1) < 0.02).all():
            raise ValueError("the model's samples are not log-probabilities: their exponentials must sum to 1")
    if (values == values[0]).all():
        warnings.warn("the posterior samples do not differ, so BALD, EPIG and DIAL are 0; is dropout on?", stacklevel=2)
