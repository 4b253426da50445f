"""A few dense features in place of many sparse ones."""

from typing import Any

import numpy as np
from jaxtyping import Float

_MOST_ROWS = 20_000


def sparse_axes(rows: Any, components: int, iterations: int = 7) -> Float[np.ndarray, "columns components"]:
    """The leading right singular vectors of a sparse matrix, by a randomised SVD of at most 20,000 of its rows.

    Args:
        rows: A sparse matrix in CSR format.
        components: How many vectors to find.
        iterations: The number of power iterations.

    Returns:
        A basis, so that `rows @ basis` are the dense features. Its columns beyond the matrix's rank are zero.
    """
    from sklearn.utils.extmath import randomized_svd

    some, basis = rows[:: -(-rows.shape[0] // _MOST_ROWS)], np.zeros((rows.shape[1], components), np.float32)
    if some.nnz:
        _, values, axes = randomized_svd(some, components, n_iter=iterations, random_state=0)
        basis[:, : len(values)] = axes.T * (values > 1e-6 * values[0])
    return basis
