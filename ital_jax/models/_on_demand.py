"""A large pool of which only the rows that are looked at get encoded."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ital_jax._eager import take_rows
from ital_jax.models._answers import Points

LARGE_POOL = 65_536  # rows


class OnDemand:
    """Stands for `encode(pool)`. Indexing it by rows gives those rows' points, each of which is computed once.

    A round reads a few thousand rows, so a pool of millions need never be encoded whole. It cannot be traced.
    """

    def __init__(self, pool: np.ndarray, encode: Callable[[np.ndarray], Points]) -> None:
        self.shape, self._pool, self._encode = pool.shape[:1], pool, encode
        self._is_encoded = np.zeros(len(pool), bool)
        # The system gives these arrays memory only where they are written.
        self._points = jax.tree.map(lambda part: np.empty((len(pool), *part.shape[1:]), part.dtype), encode(pool[:1]))

    def __getitem__(self, rows: Any) -> Points:
        wanted = np.zeros_like(self._is_encoded)
        wanted[rows] = True
        missing = np.flatnonzero(wanted & ~self._is_encoded)
        for start in range(0, len(missing), LARGE_POOL):
            some = missing[start : start + LARGE_POOL]
            for whole, part in zip(*map(jax.tree.leaves, (self._points, self._encode(self._pool[some]))), strict=True):
                whole[some] = part
            self._is_encoded[some] = True
        return take_rows(self._points, rows)
