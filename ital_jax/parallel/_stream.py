"""Scoring a pool block by block from the host, so that only a block or two is ever in memory."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import multihost_utils
from jaxtyping import ArrayLike, Float, Int

from ital_jax import scores, select
from ital_jax._blocks import block_values, even_block
from ital_jax._checks import check_count
from ital_jax.parallel._devices import shard

Source = Callable[[Int[np.ndarray, "rows"]], ArrayLike]

_VALUES = 2**22  # of an array, on each device at once
_ROWS = 4096  # of a function, whose size is not known


class Top(NamedTuple):
    """The best rows, best first, with their scores, out of a pool of `size` rows."""

    rows: Int[np.ndarray, "n"]
    scores: Float[np.ndarray, "n"]
    size: int


def stream(
    score: Callable[..., ArrayLike],
    pool: Source | Any,
    *args: Any,
    size: int | None = None,
    axis: int = 1,
    block: int | None = None,
    best: int | None = None,
    devices: Sequence[jax.Device] | None = None,
    **kwargs: Any,
) -> Iterator[Float[np.ndarray, "rows"]]:
    """The values of `score(pool, *args, **kwargs)` in order, one block at a time, on all of this host's devices.

    Args:
        score: A function of the candidates, such as `scores.epig`.
        pool: An array, such as a memory-mapped one, or a function from row numbers to their samples or points.
        *args: Its other arguments, such as the target's samples.
        size: How many rows a function has.
        axis: The rows' axis: 1 for samples, and 0 for points.
        block: The rows in a block. Every block has as many, so the score compiles once.
        best: If only this many of the best are wanted, `scores.dial` may leave the other rows at 0.
        devices: See `shard`. Pass one device for a score that JAX cannot trace.
        **kwargs: Its keyword arguments.

    Yields:
        The scores of the next rows.

    Raises:
        ValueError: If the pool, another argument or a score holds NaN.
    """
    _refuse_nan((args, kwargs), "the target or another argument")
    devices = devices or jax.local_devices()
    size = size if callable(pool) else pool.shape[axis]
    check_count("the pool's size", size, 0)
    assert size is not None
    if block is None:
        rows = _ROWS if callable(pool) else block_values(_VALUES) * size // max(math.prod(pool.shape), 1)
        block = max(even_block(size, rows * len(devices)), 1)
    check_count("block", block)
    block = block if callable(pool) else max(min(block, size), 1)
    if best is not None and score is scores.dial:
        score, kwargs["n"] = select.leading_dial, best * -(-block // max(size, 1))  # A short pool repeats in a block.
    score = shard(score, axis=axis, devices=devices)

    def start(first: int) -> tuple[ArrayLike, slice]:
        offset = max(min(first, size - block), 0)  # The last block overlaps the one before it.
        if callable(pool):
            part = pool(np.arange(offset, offset + block) % size)
        else:
            part = pool[(*[slice(None)] * axis, slice(offset, offset + block))]
        _refuse_nan(part, f"the pool's rows {offset} to {min(offset + block, size) - 1}")
        return score(part, *args, **kwargs), slice(first - offset, size - offset)

    pending = []
    for first in range(0, size, block):
        pending.append(start(first))  # The devices work on one block while the host reads the next.
        if len(pending) > 1:
            yield _checked(*pending.pop(0), block)
    yield from (_checked(*last, block) for last in pending)


def _refuse_nan(values: Any, where: str) -> None:
    """DIAL compares samples, and a comparison drops a NaN, so checking the scores is not enough."""
    for leaf in jax.tree.leaves(values):
        is_float = isinstance(leaf, np.ndarray | jax.Array) and jax.dtypes.issubdtype(leaf.dtype, np.floating)
        if is_float and np.isnan(np.asarray(leaf).max(initial=-np.inf)):
            raise ValueError(f"expected no NaN, but found one in {where}")


def _checked(values: ArrayLike, new: slice, block: int) -> np.ndarray:
    values = np.asarray(values)
    if values.shape != (block,) or np.isnan(values).any():
        found = "NaN" if values.shape == (block,) else f"the shape {values.shape}"
        raise ValueError(f"a criterion must give {block} scores and no NaN; got {found}")
    return values[new]


def top(score: Callable[..., ArrayLike], pool: Source | Any, n: int, *args: Any, **options: Any) -> Top:
    """The `n` best rows under `score(pool, *args)`, in flat memory. The lower row wins a tie.

    `scores.dial` goes through `select.leading_dial`, which is exact and finishes few rows.

    Args:
        score: A function of the candidates, such as `scores.epig`.
        pool: An array, such as a memory-mapped one, or a function from row numbers to their samples or points.
        n: How many rows are wanted.
        *args: Its other arguments, such as the target's samples.
        **options: Those of `stream`.

    Returns:
        The rows, best first, with their scores.

    Raises:
        ValueError: As `stream` does.

    Examples:
        >>> top(lambda x: -abs(x - 70), lambda rows: rows, 3, size=100_000, axis=0).rows.tolist()
        [70, 69, 71]
    """
    check_count("n", n)
    found = Top(np.zeros(0, np.int64), np.zeros(0), 0)
    for values in stream(score, pool, *args, best=n, **options):
        rows = np.flatnonzero(values > found.scores[-1]) if len(found.rows) == n else np.arange(len(values))
        found = _merge([found, Top(rows, values[rows], len(values))], n)
    return found


def across_hosts(local: Top, n: int) -> Top:
    """The `n` best of every host's own `top`, under `jax.distributed`. Every host must call it, and gets the same.

    Rows count through the hosts' parts in the order of `jax.process_index()`.

    Args:
        local: What `top` returned on this host.
        n: How many rows are wanted.

    Returns:
        The best rows of all the hosts.
    """
    count = min(len(local.rows), n)
    mine = np.zeros(2 * n + 2)
    mine[: 2 * count + 2] = [count, local.size, *local.rows[:count], *local.scores[:count]]
    parts = []
    for theirs in multihost_utils.process_allgather(mine.view(np.uint32)).view(float):  # A TPU has no float64.
        rows, values = np.split(theirs[2 : 2 + 2 * int(theirs[0])], 2)
        parts.append(Top(rows.astype(np.int64), values, int(theirs[1])))
    return _merge(parts, n)


def _merge(parts: list[Top], n: int) -> Top:
    """The best of consecutive parts of a pool."""
    starts = np.cumsum([0, *(part.size for part in parts)])
    rows = np.concatenate([part.rows + start for part, start in zip(parts, starts, strict=False)])
    values = np.concatenate([part.scores for part in parts])
    order = np.argsort(-values, kind="stable")[:n]
    return Top(rows[order], values[order], int(starts[-1]))
