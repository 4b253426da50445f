"""Factorisations and triangular solves that are safe under `vmap` on the CPU.

JAX shares a batch of LAPACK calls among the threads of its pool, and waits for them on one of those threads. When as
many batches run at once as there are cores, they all wait for ever. Here a batch is a loop of single calls.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import sequential_vmap
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, ArrayLike, Bool, Float

from ital_jax._compile import differentiate_as, on_cpu
from ital_jax._numerics import matmul

Square = Float[Array, "size size"]


def _one_at_a_time(function: Callable) -> Callable:
    def on_arrays(*arrays: Array) -> Any:  # JAX's wrappers would trace the function's own default options.
        return function(*arrays)

    return on_cpu(sequential_vmap(on_arrays), on_arrays)


@jax.custom_jvp
def cholesky(matrix: Square) -> Square:
    """The lower factor L of a symmetric matrix L Lᵀ. Only its lower triangle is read."""
    return _one_at_a_time(partial(lax.linalg.cholesky, symmetrize_input=False))(matrix)


@cholesky.defjvp
def _cholesky_slope(primals: tuple[Square], tangents: tuple[Square]) -> tuple[Square, Square]:
    factor = cholesky(*primals)
    whitened = solve_lower(factor, solve_lower(factor, tangents[0]).T)
    return factor, matmul(factor, jnp.tril(whitened) - jnp.diag(whitened.diagonal()) / 2)


def solve_lower(factor: Square, values: Float[Array, "size ..."], transposed: bool = False) -> Float[Array, "size ..."]:
    """L⁻¹ times `values` for a lower triangular L, or with `transposed`, L⁻ᵀ times them."""

    def solver(transposed: bool) -> Callable[[Callable, Array], Array]:
        solve = _one_at_a_time(partial(solve_triangular, lower=True, trans=int(transposed)))
        return lambda _, values: solve(factor, values)

    product = partial(matmul, factor.T if transposed else factor)
    values = values.astype(jnp.result_type(factor, values))
    return lax.custom_linear_solve(product, values, solver(transposed), solver(not transposed))


def solve_factored(factor: Square, values: Float[Array, "size ..."]) -> Float[Array, "size ..."]:
    """(L Lᵀ)⁻¹ times `values`."""
    return solve_lower(factor, solve_lower(factor, values), transposed=True)


def masked_cholesky(gram: Square, noise: ArrayLike, where: Bool[Array, "size"]) -> Square:
    """The Cholesky factor of the noisy Gram matrix, in which rows outside `where` are those of the identity."""
    diagonal = jnp.where(where, jnp.asarray(noise, gram.dtype), 1)
    # LAPACK reads by columns. Without the transpose, XLA would compute the whole matrix in that slow order.
    return cholesky((jnp.where(where[:, None] & where, gram, 0) + jnp.diag(diagonal)).T)


def _unbatched(function: Callable) -> Callable:
    """`function`, whose values take a batch as a loop. Its derivatives are JAX's own, which do not."""
    return differentiate_as(function, _one_at_a_time(function))


def eigh(matrix: Square) -> tuple[Float[Array, "size"], Square]:
    """The eigenvalues and eigenvectors of a symmetric matrix."""
    return _unbatched(jnp.linalg.eigh)(matrix)


def svd(rows: Float[Array, "rows columns"]) -> tuple[Array, Array, Array]:
    """U, the singular values and Vᵀ of the thin decomposition."""
    return _unbatched(partial(jnp.linalg.svd, full_matrices=False))(rows)


def pseudo_inverse(matrix: Square) -> Square:
    return _unbatched(jnp.linalg.pinv)(matrix)


def triangular_factor(rows: Float[Array, "rows columns"]) -> Float[Array, "fewer columns"]:
    """R of the QR factorisation."""
    return _unbatched(partial(jnp.linalg.qr, mode="r"))(rows)
