"""The grid of hypothetical answers against the target's labels, in blocks that suit the cache."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from ital_jax._blocks import LANES, block_values, map_blocks, round_up
from ital_jax._numerics import widen
from ital_jax._reductions import reduction_steps
from ital_jax._samples import Answers, Labels

Pairs = Float[Array, "pairs samples"]  # Each row is the log-likelihood of one (target point, label) pair.

_GRID = 2**18  # (answer, label, target point) entries held at once


def map_grid(
    prepare: Callable, normalizers: Callable, rows: Answers, target: PyTree, shared: Any, reduction: str
) -> Array:
    """Reduce `normalizers(target, prepare(rows, shared), shared)`, shaped [targets, rows], one block at a time.

    The leaves of `target` have a row for each target point, and the first is its `Labels`.
    """
    each, combine = reduction_steps(reduction)
    targets, classes, _ = jax.tree.leaves(target)[0].shape

    def block(rows: Answers, target: PyTree, shared: Any) -> Array:
        count = rows.shape[1]
        width = round_up(count, LANES) if count > 4 else count
        width += LANES * (width % 512 == 0)  # Answers that lie a power of two apart evict each other from the cache.
        ready = prepare(jnp.pad(widen(rows), ((0, 0), (0, width - count))), shared)
        table = map_blocks(
            lambda *block: each(normalizers(*block)),
            target,
            ready,
            shared,
            size=block_values(_GRID) // (width * classes),
        )
        return combine(table)[:count]

    size = max(block_values(_GRID) // max(targets * classes, len(rows), 16), 480)
    return map_blocks(block, rows, target, shared, size=size, axis=1)


def pairs(labels: Labels) -> Pairs:
    return labels.reshape(-1, labels.shape[2])
