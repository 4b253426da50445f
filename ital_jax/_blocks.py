"""Loops that bound memory: work is done on one block of rows at a time."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, PyTree

from ital_jax._compile import differentiate_as, on_cpu

LANES = 32  # A loop whose length is no multiple of this ends in slow scalar steps.


def block_values(values: int) -> int:
    """The values in a block: as many as suit a CPU's cache, or more on an accelerator, where launches are the cost."""
    return values * int(os.environ.get("ITAL_BLOCK_SCALE", 1 if jax.default_backend() == "cpu" else 32))


def round_up(count: int, multiple: int) -> int:
    return count + -count % multiple


def even_block(length: int, limit: int) -> int:
    """The smallest size that covers `length` in as few blocks as `limit` would."""
    return -(-length // -(-length // max(limit, 1))) if length else 0


def map_blocks(
    function: Callable[..., PyTree], x: PyTree, *shared: Any, size: int, axis: int = 0, out_axis: int = 0
) -> PyTree:
    """`function(x, *shared)`, computed on about `size` rows of `x` at a time.

    Rows lie along `axis` of every leaf of `x`, and along `out_axis` of every result. Traced values must come through
    `shared`, not through a closure. Gradients recompute each block, so that they too hold only one.
    """
    length = jax.tree.leaves(x)[0].shape[axis]
    size = round_up(even_block(length, size), LANES if size >= LANES else 1)
    if size >= length:
        return function(x, *shared)
    starts = np.array([*range(0, length - size, size), length - size], np.int32)  # The last two blocks overlap.

    def in_place(x: PyTree, shared: tuple) -> PyTree:
        @partial(jax.jit, inline=True)  # so that it is traced once
        def block(start: Array) -> PyTree:
            return function(jax.tree.map(lambda leaf: lax.dynamic_slice_in_dim(leaf, start, size, axis), x), *shared)

        def write(whole: PyTree, start: Any) -> tuple[PyTree, None]:
            update = partial(lax.dynamic_update_slice_in_dim, start_index=start, axis=out_axis)
            return jax.tree.map(update, whole, block(start)), None

        empty = jax.tree.map(lambda s: jnp.empty(_resized(s, out_axis, length), s.dtype), block.eval_shape(starts[0]))
        return lax.scan(write, empty, starts)[0]

    def stacked(x: PyTree, shared: tuple) -> PyTree:
        """The gradient of a slice, or of a write in place, would touch a whole array once for every block."""

        def gather(start: Array, leaf: Array) -> Array:
            numbers = lax.GatherDimensionNumbers(tuple(range(leaf.ndim)), (), (axis,))
            return lax.gather(leaf, start[None], numbers, _resized(leaf, axis, size), mode="promise_in_bounds")

        def join(blocks: Array) -> Array:
            rows = jnp.moveaxis(blocks[:-1], 0, out_axis).reshape(
                _resized(blocks[-1], out_axis, size * (len(blocks) - 1))
            )
            return jnp.concatenate([lax.slice_in_dim(rows, 0, length - size, axis=out_axis), blocks[-1]], out_axis)

        block = jax.checkpoint(lambda start: function(jax.tree.map(partial(gather, start), x), *shared))
        return jax.tree.map(join, lax.map(block, starts))

    return differentiate_as(stacked, in_place)(x, shared)


def _resized(x: Array, axis: int, size: int) -> tuple[int, ...]:
    return *x.shape[:axis], size, *x.shape[axis + 1 :]


def fold(term: Callable[[Any], Array], count: int, maximum: bool = False) -> Array:
    """The sum or the maximum of `term(0)` to `term(count - 1)`. Up to ten of them make one vector loop.

    That is up to 50 times faster on the CPU than XLA's own reduction of a leading axis.
    """
    combine, nothing = (jnp.maximum, -jnp.inf) if maximum else (jnp.add, 0)
    group = even_block(count, min(10, -(-count // 2)))  # XLA would dissolve a loop of one step, and then fuse it badly.

    def step(index: Array, total: Array) -> Array:
        for i in (index * group + offset for offset in range(group)):
            total = jnp.where(i < count, combine(total, term(jnp.minimum(i, count - 1))), total)
        return total

    return lax.fori_loop(0, -(-count // group), step, jnp.full_like(jax.eval_shape(term, 0), nothing))


def sum_rows(term: Callable[..., Array], *arrays: Array, shared: tuple[Array, ...] = ()) -> Array:
    """The sum over i of `term(*(array[i] for array in arrays), *shared)`, for a few long rows."""

    def plain(arrays: tuple, shared: tuple) -> Array:
        return jax.vmap(lambda row: term(*row, *shared))(arrays).sum(0)

    def folded(arrays: tuple, shared: tuple) -> Array:
        return fold(lambda i: term(*(array[i] for array in arrays), *shared), len(arrays[0]))

    return differentiate_as(plain, folded)(arrays, shared)


def max_rows(x: Array) -> Array:
    """`x.max(0)`, for a few long rows."""

    def plain(x: Array) -> Array:
        return x.max(0)

    return on_cpu(differentiate_as(plain, lambda x: fold(lambda i: x[i], len(x), maximum=True)), plain)(x)
