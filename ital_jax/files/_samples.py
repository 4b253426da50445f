"""Posterior samples saved by someone else's model. Their layout and kind are stated, never guessed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from ital_jax._checks import check_name
from ital_jax.files._arrays import read_array

Samples = Float[np.ndarray, "samples points classes"]

_AXES = ["samples", "points", "classes"]


@dataclass(frozen=True)
class SampleFile:
    """A file's samples, read and checked a few points at a time: `file[:, rows]` are their log-probabilities."""

    path: Path
    stored: np.ndarray
    axes: str
    values: str

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.stored.shape[:2], max(self.stored.shape[2], 2)

    def __getitem__(self, index: tuple[slice, slice | np.ndarray]) -> Samples:
        x, values = np.array(self.stored[index], np.float32, order="C"), self.values
        with np.errstate(all="ignore"):
            if x.shape[2] == 1:
                other = (
                    1 - x if values == "probs" else np.log(-np.expm1(x)) if values == "log-probs" else np.zeros_like(x)
                )
                x = np.concatenate([other, x], 2)
            x = np.log(x) if values == "probs" else x - x.max(2, keepdims=True) if values == "logits" else x
            total = np.log(np.einsum("mnc->mn", np.exp(x)))[..., None]
        if not (np.isfinite(total) if values == "logits" else abs(total) < 0.02).all():
            raise ValueError(
                f"{self.path} does not hold {values} shaped [{self.axes}]: there is a NaN, or classes do not sum to 1"
            )
        return x - total


def read_samples(path: Path, axes: str, values: str, array: str | None) -> SampleFile:
    """With no axis of classes, or one of length 1, the file holds a sigmoid's output for class 1."""
    check_name("kind of values", values, ("probs", "log-probs", "logits"))
    order, stored = [axis.strip() for axis in axes.split(",")], read_array(path, array)
    if sorted(order) not in (sorted(_AXES), sorted(_AXES[:2])):
        raise ValueError(f"--axes must put samples, points and classes in the file's order, not {axes!r}")
    if stored.ndim != len(order) or stored.dtype.kind not in "iuf" or not stored.size:
        raise ValueError(f"{path} must hold numbers shaped [{axes}], not {stored.dtype} shaped {stored.shape}")
    return SampleFile(
        path, np.atleast_3d(stored.transpose([order.index(a) for a in _AXES if a in order])), axes, values
    )


def look_independent(pool: SampleFile, target: SampleFile) -> bool:
    """Whether they seem to be different models: samples that are alike on the pool are not so on the target."""
    count = min(pool.shape[0], 200)

    def likeness(samples: SampleFile) -> np.ndarray:
        probs = np.exp(samples[:count, : max(10_000 // samples.shape[2], 10)]).reshape(count, -1)
        scores = (probs - probs.mean(0)) / (probs.std(0) + 1e-6)
        pairs = (scores @ scores.T)[np.triu_indices(count, 1)]
        return (pairs - pairs.mean()) / (pairs.std() + 1e-12)

    return count >= 10 and bool(likeness(pool) @ likeness(target) < 3 * np.sqrt(count * (count - 1) / 2))
