"""Checks that a model keeps its side of the contract."""

import warnings
from collections.abc import Callable

import numpy as np
from jaxtyping import Array

from ital_jax._eager import count_rows, take_rows
from ital_jax.models._answers import Points


def check_samples(draw: Callable[[Points], Array], points: Points, classes: int) -> None:
    """Check that a model's samples are valid, and are the same models for any points.

    Args:
        draw: From points to their samples, under one key.
        points: Where to try it.
        classes: How many classes the samples must have, or 0 if labels are numbers.

    Raises:
        ValueError: If they are not log-probabilities, or change with the other points, as when each example gets its
            own dropout mask.
    """
    count = count_rows(points)
    forward, backward = (np.asarray(draw(take_rows(points, np.arange(count)[::step])), np.float32) for step in (1, -1))
    if forward.ndim != 3 or forward.shape[1] != count or forward.shape[2] < max(classes, 2):
        outputs = f"classes >= {max(classes, 2)}" if classes else "2"
        raise ValueError(f"the model's samples must be shaped [samples, {count}, {outputs}], got {forward.shape}")
    if classes:
        with np.errstate(over="ignore"):
            forward, backward = np.exp(forward), np.exp(backward)
        if not (abs(forward.sum(-1) - 1) < 0.02).all():
            raise ValueError("the model's samples are not log-probabilities: their exponentials must sum to 1")
    elif not np.isfinite(forward).all() or (forward[..., 1] <= 0).any():
        raise ValueError("the model's samples must be finite means and positive variances")
    if not np.allclose(forward, backward[:, ::-1], atol=0.02 * abs(forward).max()):
        raise ValueError(
            "the pool's and the target's samples are not the same models: with one key, a sample must be one function "
            "for all points, so share dropout masks across examples"
        )
    if (forward == forward[0]).all():
        warnings.warn(
            "the posterior samples do not differ, so BALD, EPIG and DIAL are 0; in a network, is dropout on?",
            stacklevel=2,
        )
