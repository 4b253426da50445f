"""The answers as a model sees them, and the few sizes to which they are padded."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike, Bool, Int, Shaped

from ital_jax._eager import namespace, take_rows

Points = Any  # An array `[points, ...]`, or whatever pytree of such arrays a model's `prepare` makes.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Answers:
    """The answered points, in the order of their answers. `x, y = answers` unpacks them.

    Attributes:
        x: The points.
        y: Classes count from 0, and -1 is irrelevant. In a regression, NaN is irrelevant.
        where: The rows that are answers; the others are padding. Only a `traceable` model is given padding.
        outputs: How many classes there can be, so far as is known. Unlike `classes`, it is never traced.
    """

    x: Points
    y: Any
    where: Any = None
    outputs: int = field(default=0, metadata={"static": True})

    def __iter__(self) -> Iterator[Any]:
        return iter((self.x, self.y))

    @property
    def labelled(self) -> Bool[Any, "points"]:
        """The rows whose answer is a label: not irrelevant, and not padding."""
        has_label = self.y == self.y if self.y.dtype.kind == "f" else self.y >= 0
        has_label = has_label if has_label.ndim == 1 else has_label[:, 0]
        return has_label if self.where is None else has_label & self.where

    @property
    def count(self) -> Int[Any, ""]:
        """How many answers there are."""
        return len(self.y) if self.where is None else self.where.sum()

    @property
    def classes(self) -> Int[Any, ""]:
        """One more than the highest class so far."""
        return namespace(self).where(self.labelled, self.y, -1).max(initial=-1) + 1

    @property
    def seen(self) -> Bool[Any, "outputs"]:
        """Whether each class has a label."""
        return ((self.y[:, None] == np.arange(self.outputs or self.classes)) & self.labelled[:, None]).any(0)

    def relevant(self) -> "Answers":
        """Those that are a label."""
        return self._keep(self.labelled)

    def first(self, count: Int[ArrayLike, ""]) -> "Answers":
        """The first `count` of them."""
        where = np.ones(len(self.y), bool) if self.where is None else self.where
        return self._keep(where & (namespace(where, count).cumsum(where) <= count))

    def padded(self, size: int | None = None) -> "Answers":
        """At least `size` rows, by default `padded_size`. The new ones are zeros, and their `y` is irrelevant."""
        size = size or (padded_size(len(self.y)) if self.where is None else 0)
        extra, xp = max(size - len(self.y), 0), namespace(self)

        def pad(values: Shaped[Any, "points ..."], fill: float = 0) -> Any:
            return (
                xp.concatenate([values, np.full((extra, *values.shape[1:]), fill, values.dtype)]) if extra else values
            )

        where = pad(np.ones(len(self.y), bool) if self.where is None else self.where)
        y = pad(self.y, np.nan if self.y.dtype.kind == "f" else -1)
        outputs = self.outputs or (
            self.y.shape[1] if self.y.ndim > 1 else int(self.classes) if self.y.dtype.kind == "i" else 1
        )
        return Answers(jax.tree.map(pad, self.x), y, where, outputs)

    def standardized(self) -> tuple[Any, Any, Any]:
        """For numbers: `y` with a mean of 0 and a variance of 1, and 0 where it is no label; that mean; that scale."""
        xp, labelled = namespace(self), self.labelled
        count = xp.maximum(labelled.sum(), 1)
        mean = xp.where(labelled, self.y, 0).sum() / count
        centred = xp.where(labelled, self.y - mean, 0)
        scale = xp.sqrt((centred**2).sum() / count)
        scale = xp.where(scale > 0, scale, 1)
        return (centred / scale).astype(np.float32), mean, scale

    def _keep(self, kept: Any) -> "Answers":
        if self.where is not None:
            return replace(self, where=kept)
        return replace(self, x=take_rows(self.x, np.flatnonzero(kept)), y=self.y[kept])


def padded_classes(classes: int) -> int:
    """One of a few output widths, so that most new classes compile nothing."""
    return next((size for size in (2, 5, 10) if classes <= size), -(-classes // 16) * 16)


def padded_size(count: int) -> int:
    """The power of two, from 64 up, that holds `count` rows.

    Args:
        count: How many rows there are.

    Returns:
        The padded size.
    """
    return max(1 << (int(count) - 1).bit_length(), 64)
