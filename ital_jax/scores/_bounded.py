"""Loops that run a score's definition on one block at a time, so that memory does not grow with the pool."""

from collections.abc import Callable
from typing import Any

from jaxtyping import Array, Float

from ital_jax._blocks import LANES, block_values, map_blocks
from ital_jax._numerics import widen
from ital_jax._reductions import reduce_target
from ital_jax._samples import Answers, Labels, Pool

_VALUES = 2**19  # in the largest array of one block


def map_points(function: Callable[..., Array], pool: Pool, *shared: Any) -> Array:
    """`function(pool, *shared)`, whose result has a row for each point."""
    return map_blocks(function, pool, *shared, size=block_values(_VALUES) // (len(pool) * pool.shape[2]), axis=1)


def map_answers(
    function: Callable[..., Array], answers: Answers, target: Labels, *shared: Any, reduction: str, depth: int
) -> Float[Array, "answers"]:
    """Reduce `function(answers, target, *shared)`, shaped [targets, answers], over the target.

    `function` holds `depth` values for each answer, target point and label.
    """
    targets, classes, _ = target.shape
    entries = block_values(_VALUES) // (classes * depth)

    def some_targets(target: Labels, answers: Answers, *shared: Any) -> Array:
        return function(answers, target, *shared)

    def some_answers(answers: Answers, target: Labels, *shared: Any) -> Array:
        table = map_blocks(some_targets, target, widen(answers), *shared, size=entries // max(answers.shape[1], 1))
        return reduce_target(table, reduction)

    size = max(min(entries // targets, block_values(_VALUES) // len(answers)), LANES)
    return map_blocks(some_answers, answers, target, *shared, size=size, axis=1)
