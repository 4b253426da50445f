"""Posterior samples saved by someone else's model. Their layout and kind are stated, never guessed."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from ital_jax._checks import check_name
from ital_jax.files._arrays import read_array

Samples = Float[np.ndarray, "samples points classes"]

_AXES = ["samples", "points", "classes"]
_MOST_VALUES = 2**29


def read_samples(path: Path, axes: str, values: str, array: str | None) -> Samples:
    """Log-probabilities. With no axis of classes, or one of length 1, the file holds a sigmoid's output for class 1."""
    check_name("kind of values", values, ("probs", "log-probs", "logits"))
    order, stored = [axis.strip() for axis in axes.split(",")], read_array(path, array)
    if sorted(order) not in (sorted(_AXES), sorted(_AXES[:2])):
        raise ValueError(f"--axes must put samples, points and classes in the file's order, not {axes!r}")
    if stored.ndim != len(order) or stored.dtype.kind not in "iuf" or not 0 < stored.size <= _MOST_VALUES:
        raise ValueError(f"{path} must hold 1 to {_MOST_VALUES:,} numbers shaped [{axes}], not {stored.shape}")
    x = np.array(
        np.atleast_3d(stored.transpose([order.index(axis) for axis in _AXES if axis in order])), np.float32, order="C"
    )
    with np.errstate(all="ignore"):
        if x.shape[2] == 1:
            x = np.concatenate(
                [{"probs": 1 - x, "log-probs": np.log(-np.expm1(x)), "logits": np.zeros_like(x)}[values], x], 2
            )
        x = np.log(x) if values == "probs" else x - x.max(2, keepdims=True) if values == "logits" else x
        total = np.log(np.exp(x).sum(2, keepdims=True))
    if not (np.isfinite(total) if values == "logits" else abs(total) < 0.02).all():
        raise ValueError(
            f"{path} does not hold {values} shaped [{axes}]: there is a NaN, or the classes do not sum to 1"
        )
    return x - total


def look_independent(pool: Samples, target: Samples) -> bool:
    """Whether they seem to be different models: samples that are alike on the pool are not so on the target."""
    count = min(len(pool), 200)

    def likeness(samples: Samples) -> np.ndarray:
        probs = np.exp(samples[:count, :1000]).reshape(count, -1)
        scores = (probs - probs.mean(0)) / (probs.std(0) + 1e-6)
        pairs = (scores @ scores.T)[np.triu_indices(count, 1)]
        return (pairs - pairs.mean()) / (pairs.std() + 1e-12)

    return count >= 10 and bool(likeness(pool) @ likeness(target) < 3 * np.sqrt(count * (count - 1) / 2))
