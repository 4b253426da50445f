"""A criterion's values at the candidates, in blocks that fit in memory."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from ital_jax import parallel
from ital_jax._blocks import even_block
from ital_jax._eager import count_rows, is_traced, take_rows
from ital_jax.criteria import Round
from ital_jax.loop._state import State
from ital_jax.models import Points

_BLOCK = 4096  # the most candidates that a device scores at once
_VALUES = 2**25  # and the most values of their samples


class Candidates(NamedTuple):
    """Rows of the pool. Those outside `where` only fill the array up, so that its shape stays the same."""

    rows: Int[Any, "candidates"]
    where: Bool[Any, "candidates"]

    def first(self, count: int) -> "Candidates":
        return take_rows(self, slice(count))


def score_candidates(
    state: State, round: Round, candidates: Candidates, best: int | None = None
) -> Float[Any, "candidates"]:
    """The criterion at each candidate. With `best`, only that many of the highest values need be exact."""
    criterion, count = state.plan.criterion, len(candidates.rows)
    values_per_point = 1 if round.target_samples is None else round.target_samples.size // count_rows(state.target)
    most = 4 * _BLOCK if criterion.leading and not criterion.reads_samples else _BLOCK  # More rows let it skip more.
    size = even_block(count, min(most, max(_VALUES // values_per_point, 1)) * jax.local_device_count())

    def score_block(block: Candidates) -> Any:
        points = take_rows(state.pool, block.rows)
        if best and criterion.leading and jax.local_device_count() == 1:
            return criterion.leading(round, points, best, block.where)
        return _on_all_devices(criterion.score, round, points)  # type: ignore[arg-type]

    if is_traced(round, candidates):
        values = lax.map(score_block, _in_blocks(candidates, size)) if size < count else score_block(candidates)
        return values.reshape(-1)[:count].astype(np.float32)
    order = np.argsort(candidates.rows) if size < count else np.arange(count)  # Samples on disk are read in order.
    blocks = map(Candidates, *_in_blocks(take_rows(candidates, order), size))
    values = np.concatenate([_checked(score_block(block), block) for block in blocks])
    return values[np.argsort(order)].astype(np.float32)


def _in_blocks(candidates: Candidates, size: int) -> Candidates:
    """The candidates shaped `[blocks, size]`. The last block is filled up with rows that are outside `where`."""
    count = len(candidates.rows)
    places = np.arange(-(-count // size) * size).reshape(-1, size)
    rows, where = take_rows(candidates, places % count)
    return Candidates(rows, where & (places < count))


def _on_all_devices(score: Callable[[Round, Points], Array], round: Round, points: Points) -> Any:
    if jax.local_device_count() > 1 and round.posterior.model.traceable and not is_traced(round, points):
        try:
            return parallel.shard(score, 1, axis=0)(round, points)
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
            pass  # The criterion is not written in JAX.
    return score(round, points)


def _checked(values: Any, block: Candidates) -> np.ndarray:
    values = np.asarray(values)
    if values.shape != block.rows.shape or np.isnan(values[block.where]).any():
        found = "NaN" if values.shape == block.rows.shape else f"the shape {values.shape}"
        raise ValueError(f"a criterion must give {len(block.rows)} scores and no NaN; got {found}")
    return values
