"""Loops that bound memory: work is done on one block of rows at a time."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, PyTree

from ital_jax._compile import differentiate_as

LANES = 32  # A loop whose length is no multiple of this ends in slow scalar steps.


def even_block(length: int, limit: int) -> int:
    """The smallest size that covers `length` in as few blocks as `limit` would."""
    return -(-length // -(-length // max(limit, 1))) if length else 0


def map_blocks(function: Callable[..., PyTree], x: PyTree, *shared: Any, size: int, axis: int = 0) -> PyTree:
    """`function(x, *shared)`, computed on at most `size` rows of `x` at a time.

    Rows lie along `axis` of every leaf of `x`, and along the first axis of every result. Traced values must come
    through `shared`, not through a closure. Gradients recompute each block, so that they too hold only one.
    """
    length = jax.tree.leaves(x)[0].shape[axis]
    size = even_block(length, size)
    if size > 2 * LANES:
        size += -size % LANES
    if size >= length:
        return function(x, *shared)
    count = -(-length // size)
    starts = [*range(0, (count - 1) * size, size), length - size]  # The last block overlaps the one before it.

    def stitch(blocks: Array) -> Array:
        rows = blocks.reshape(count * size, *blocks.shape[2:])
        return (
            rows if count * size == length else jnp.concatenate([rows[: (count - 1) * size], rows[-(length % size) :]])
        )

    def block(x: PyTree, start: Array) -> PyTree:
        return jax.tree.map(lambda leaf: lax.dynamic_slice_in_dim(leaf, start, size, axis), x)

    def in_place(x: PyTree, shared: tuple) -> PyTree:
        return lax.map(lambda start: function(block(x, start), *shared), jnp.array(starts))

    def stacked(x: PyTree, shared: tuple) -> PyTree:
        # Slicing inside the loop would make the backward pass touch all of `x` once for every block.
        blocks = jax.vmap(block, (None, 0))(x, jnp.array(starts))
        return lax.map(jax.checkpoint(lambda rows: function(rows, *shared)), blocks)

    return jax.tree.map(stitch, differentiate_as(stacked, in_place)(x, shared))


def sum_rows(term: Callable[..., Array], *arrays: Array) -> Array:
    """The sum over i of `term(*(array[i] for array in arrays))`, for a few long rows.

    XLA reduces a leading axis slowly on the CPU. Adding ten rows at a time is one vector loop, up to 50 times faster.
    """

    def zero(arrays: tuple[Array, ...]) -> Array:
        return jnp.zeros_like(term(*(array[0] for array in arrays)))

    def scanned(*arrays: Array) -> Array:
        return lax.scan(jax.checkpoint(lambda total, row: (total + term(*row), None)), zero(arrays), arrays)[0]

    def unrolled(*arrays: Array) -> Array:
        def add(i: Array, total: Array) -> Array:
            return total + term(*(array[i] for array in arrays))

        return lax.fori_loop(0, len(arrays[0]), add, zero(arrays), unroll=10)

    return differentiate_as(scanned, unrolled)(*arrays)
