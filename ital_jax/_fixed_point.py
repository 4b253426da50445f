"""Fixed points, with derivatives by the implicit function theorem."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike


def relax(
    step: Callable[[Array], tuple[Array, Array]], start: Array, tolerance: ArrayLike, limit: int
) -> tuple[Array, Array]:
    """Move by `step(x) = (move, units)` until no |move · units| is above `tolerance`; return x and whether it is so.

    Aitken's rule shortens the moves where they oscillate. None is lengthened, so x stays in a convex domain.
    """

    def unsettled(state: tuple) -> Array:
        count, _, _, _, error = state
        return (error > tolerance) & (count < limit)

    def advance(state: tuple) -> tuple:
        count, x, last, damping, _ = state
        move, units = step(x)
        change = (move - last) * units
        aitken = (
            -damping * (last * units * change).sum() / jnp.maximum((change * change).sum(), jnp.finfo(x.dtype).tiny)
        )
        damping = jnp.where((count == 0) | (aitken <= 0), damping, jnp.clip(aitken, 0.05, 1))
        return count + 1, x + damping * move, move, damping, abs(move * units).max(initial=0)

    one = jnp.ones((), start.dtype)
    _, x, _, _, error = lax.while_loop(unsettled, advance, (0, start, jnp.zeros_like(start), one, jnp.inf * one))
    return x, error <= tolerance


def fixed_point(
    step: Callable[[Array], tuple[Array, Array]], start: Array, tolerance: ArrayLike, limit: int
) -> tuple[Array, Array]:
    """`relax`, differentiable in whatever `step` closes over."""

    def solve(_: Callable, start: Array) -> tuple[Array, Array]:
        x, settled = relax(step, start, tolerance, limit)
        return x, settled.astype(x.dtype)  # `custom_root` takes no Boolean output.

    def solve_linear(matrix: Callable[[Array], Array], b: Array) -> Array:
        units = 1 / jnp.maximum(abs(b).max(initial=0), jnp.finfo(b.dtype).tiny ** 0.5)
        return relax(lambda x: (matrix(x) - b, units), jnp.zeros_like(b), jnp.finfo(b.dtype).eps ** 0.6, limit)[0]

    def solve_tangent(matrix: Callable[[Array], Array], b: Array) -> Array:
        return lax.custom_linear_solve(matrix, b, solve_linear, solve_linear)

    x, settled = lax.custom_root(lambda x: step(x)[0], start, solve, solve_tangent, has_aux=True)
    return x, settled > 0
