"""Any number of classes under one covariance: GP regression on one-hot labels, with a kernel that follows the pool.

The kernel mixes a Matérn kernel of the coordinates with a kernel on the nodes of a neighbour graph. A point is a row of
coordinates, then its nearest nodes and their weights (from `features.Graph`), then its prior chance of being relevant.
A second regression with the same kernel learns from the answers how far that chance was wrong.
"""

from ital_jax.gp.manifold._posterior import (
    NEIGHBOURS,
    SHARES,
    Columns,
    Posterior,
    columns,
    coordinates,
    fit,
    predict,
    samples,
)
from ital_jax.gp.manifold._ual import batch_ual, ual

__all__ = [
    "NEIGHBOURS",
    "SHARES",
    "Columns",
    "Posterior",
    "batch_ual",
    "columns",
    "coordinates",
    "fit",
    "predict",
    "samples",
    "ual",
]
