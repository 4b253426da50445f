"""The neighbour graph of the pool and the target, and any point's place in it."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int
from scipy import sparse
from scipy.linalg import lapack

from ital_jax._blocks import block_values, map_blocks
from ital_jax._compile import jit
from ital_jax._numerics import squared_distances, transposed
from ital_jax.features._scaling import typical_distance
from ital_jax.gp.manifold import NEIGHBOURS

Matrix = Float[np.ndarray, "points features"]

_DIFFUSION = 0.98
_SAME = 1e-8  # the squared distance, in typical distances, within which two points are one


@jit("count")
def _search(x: Array, nodes: Array, count: int) -> tuple[Array, Array]:
    def block(x: Array, nodes: Array) -> tuple[Array, Array]:
        nearest = lax.top_k(-squared_distances(x, transposed(nodes)), count)[1]
        return nearest, ((x[:, None] - nodes[nearest]) ** 2).sum(-1)  # The product's rounding would hide a 0.

    return map_blocks(block, x, nodes, size=block_values(256))


def _neighbours(x: Matrix, nodes: Matrix) -> tuple[Int[np.ndarray, "points count"], Float[np.ndarray, "points count"]]:
    """One more than `NEIGHBOURS` nearest nodes and their squared distances. In a tiny graph the last one repeats."""
    found = _search(jnp.asarray(x), jnp.asarray(nodes), min(NEIGHBOURS + 1, len(nodes)))
    nearest, distances = (np.pad(part, ((0, 0), (0, NEIGHBOURS + 1 - part.shape[1])), "edge") for part in found)
    order = distances.argsort(1, kind="stable")
    return np.take_along_axis(nearest, order, 1), np.take_along_axis(distances, order, 1)


def _weights(distances: np.ndarray) -> np.ndarray:
    """From 1 for the nearest neighbour to e⁻² for the farthest, whatever the local density."""
    beyond = distances - distances[:, :1]
    return np.exp(-2 * beyond / (beyond[:, -1:] + _SAME))


class Graph(NamedTuple):
    """`metric` takes points to the coordinates of `nodes`, and `kernel` is the covariance between the nodes."""

    metric: Matrix
    nodes: Matrix
    kernel: Float[np.ndarray, "nodes nodes"]

    def place(
        self, x: Matrix
    ) -> tuple[Matrix, Int[np.ndarray, "points neighbours"], Float[np.ndarray, "points neighbours"]]:
        """Coordinates, nearest nodes, and weights under which the nodes' mixture has a variance of 1."""
        x = x @ self.metric
        nearest, distances = (part[:, :NEIGHBOURS] for part in _neighbours(x, self.nodes))
        weights = np.where(distances[:, :1] < _SAME, np.arange(NEIGHBOURS) == 0, _weights(distances))
        variance = sum(
            weights[:, i] * (weights * self.kernel[nearest[:, i, None], nearest]).sum(1) for i in range(NEIGHBOURS)
        )
        return x, nearest, weights / np.sqrt(variance)[:, None]


def neighbour_graph(points: Matrix) -> Graph:
    """The graph of these distinct points, with the kernel (I − 0.98 S)⁻² scaled to a unit diagonal.

    S is the normalised adjacency. Directions in which neighbours differ rarely change the class, so the metric shrinks
    them first.
    """
    differences = (points[:, None] - points[_neighbours(points, points)[0][:, 1:6]]).reshape(-1, points.shape[1])
    spreads, directions = np.linalg.eigh(differences.T @ differences)
    metric = directions / np.sqrt(np.maximum(spreads, 0) + (0.1 * spreads.mean() or 1))
    metric = (metric / typical_distance(points @ metric)).astype(np.float32)
    nodes, size = points @ metric, len(points)
    nearest, distances = (part[:, 1:] for part in _neighbours(nodes, nodes))
    edges = sparse.csr_array(
        (_weights(distances).ravel(), nearest.ravel(), NEIGHBOURS * np.arange(size + 1)), (size, size)
    )
    edges = edges + edges.T
    scale = sparse.diags_array(edges.sum(1) ** -0.5)
    root = sparse.eye_array(size) - _DIFFUSION * scale @ edges @ scale
    cholesky = lapack.spotrf((root @ root).astype(np.float32).toarray("F"), overwrite_a=True)[0]
    half = lapack.spotri(cholesky, overwrite_c=True)[0].T
    unit = half.diagonal() ** -0.5
    return Graph(metric, nodes, np.asarray(_symmetric(half, unit)))


@jit()
def _symmetric(half: Array, unit: Array) -> Array:
    return jnp.where(jnp.tri(len(half), dtype=bool), half, half.T) * unit * unit[:, None]
