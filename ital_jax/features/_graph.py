"""The neighbour graph of the pool and the target, and any point's place in it."""

from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int
from scipy import sparse
from scipy.linalg import lapack

from ital_jax._blocks import block_values, map_blocks, round_up
from ital_jax._compile import jit, on_cpu
from ital_jax._digest import code_digest
from ital_jax._eager import is_traced, namespace
from ital_jax._linalg import masked_cholesky, solve_lower
from ital_jax._numerics import matmul, squared_distances, transposed
from ital_jax._storage import keeps_work
from ital_jax.features._cache import cached
from ital_jax.features._scaling import typical_distance

Matrix = Float[np.ndarray, "points features"]

NEIGHBOURS = 7
_GROUP = 32
_STRIP = 128
_WORTH_KEEPING = 2000  # nodes, from which the kernel takes longer to compute than to read
_DIFFUSION = 0.98
_SAME = 1e-8  # the squared distance, in typical distances, within which two points are one


@jit(stored=True)
def _search(x: Array, nodes: Array) -> tuple[Array, Array]:
    def block(x: Array, nodes: Array) -> tuple[Array, Array]:
        # The nearest nodes lie in the groups with the nearest members, and those are far quicker to rank than all.
        closeness = -squared_distances(x, transposed(nodes)).reshape(len(x), _GROUP, -1)
        groups = lax.top_k(closeness.max(1), NEIGHBOURS + 1)[1]
        within = lax.top_k(jnp.take_along_axis(closeness, groups[:, None], 2).reshape(len(x), -1), NEIGHBOURS + 1)[1]
        members, places = jnp.divmod(within, NEIGHBOURS + 1)
        nearest = members * closeness.shape[2] + jnp.take_along_axis(groups, places, 1)
        return nearest, ((x[:, None] - nodes[nearest]) ** 2).sum(-1)  # The product's rounding would hide a 0.

    return map_blocks(block, x, nodes, size=block_values(256))


def _padded_nodes(count: int) -> int:
    return round_up(count, 512 if count <= 512 else 4096)


def _neighbours(x: Matrix, nodes: Matrix) -> tuple[Int[np.ndarray, "points count"], Float[np.ndarray, "points count"]]:
    """One more than `NEIGHBOURS` nearest nodes and their squared distances. In a tiny graph the last one repeats."""
    xp, count, extra = namespace(x, nodes), len(x), (0, -x.shape[1] % 40)
    # All is padded to a few shapes, so that a new pool compiles nothing. The extra nodes are far from any point.
    size = _padded_nodes(len(nodes))
    padded = xp.pad(xp.pad(nodes, ((0, 0), extra)), ((0, size - len(nodes)), (0, 0)), constant_values=1e6)
    step = count if is_traced(x, nodes) else block_values(1024)
    x = xp.pad(x, ((0, -count % step), extra))
    found = [_search(x[start : start + step], padded) for start in range(0, count, step)]
    nearest, distances = (xp.concatenate(parts)[:count] for parts in zip(*found, strict=True))
    order = xp.argsort(distances, 1, stable=True)[:, np.minimum(np.arange(NEIGHBOURS + 1), len(nodes) - 1)]
    return xp.take_along_axis(nearest, order, 1), xp.take_along_axis(distances, order, 1)


def _weights(distances: np.ndarray) -> np.ndarray:
    """From 1 for the nearest neighbour to e⁻² for the farthest, whatever the local density."""
    beyond = distances - distances[:, :1]
    return namespace(distances).exp(-2 * beyond / (beyond[:, -1:] + _SAME))


class Graph(NamedTuple):
    """`metric` takes points to the coordinates of `nodes`, and `kernel` is the covariance between the nodes."""

    metric: Matrix
    nodes: Matrix
    kernel: Float[Any, "nodes nodes"]

    def place(self, x: Matrix) -> tuple[Matrix, Int[Any, "points neighbours"], Float[Any, "points neighbours"]]:
        """Coordinates, nearest nodes, and weights under which the nodes' mixture has a variance of 1."""
        xp = namespace(self, x)
        x, kernel = x @ xp.asarray(self.metric), xp.asarray(self.kernel)
        nearest, distances = (part[:, :NEIGHBOURS] for part in _neighbours(x, self.nodes))
        is_node = distances[:, :1] < _SAME  # Then it names that one node throughout, which is quicker to read.
        weights = xp.where(is_node, np.arange(NEIGHBOURS) == 0, _weights(distances))
        nearest = xp.where(is_node, nearest[:, :1], nearest)
        variance = sum(
            weights[:, i] * (weights * kernel[nearest[:, i, None], nearest]).sum(1) for i in range(NEIGHBOURS)
        )
        return x, nearest, weights / xp.sqrt(variance)[:, None]


def neighbour_graph(points: Matrix) -> Graph:
    """The graph of these distinct points, with the kernel (I − 0.98 S)⁻² scaled to a unit diagonal.

    S is the normalised adjacency. Directions in which neighbours differ rarely change the class, so the metric shrinks
    them first.

    Args:
        points: Distinct points, which become the nodes.

    Returns:
        The graph.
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
    kernel = partial(_diffusion_kernel, edges + edges.T)
    if keeps_work() and size > _WORTH_KEEPING:
        return Graph(metric, nodes, cached(f"graph {code_digest()} {nodes.shape}", nodes.tobytes(), kernel))
    return Graph(metric, nodes, kernel())


def _diffusion_kernel(edges: sparse.csr_array) -> Float[np.ndarray, "nodes nodes"]:
    scale = sparse.diags_array(edges.sum(1) ** -0.5)
    root = sparse.eye_array(edges.shape[0]) - _DIFFUSION * scale @ edges @ scale
    return on_cpu(_invert_in_place, _invert_on_device)((root @ root).astype(np.float32).toarray("F"))


def _invert_on_device(precision: Float[np.ndarray, "nodes nodes"]) -> Float[np.ndarray, "nodes nodes"]:
    """The inverse, scaled to a unit diagonal."""
    size, padded = len(precision), _padded_nodes(len(precision))
    return np.asarray(_unit_inverse(np.pad(precision, (0, padded - size)), np.arange(padded) < size))[:size, :size]


@jit()
def _unit_inverse(precision: Array, where: Array) -> Array:
    root = solve_lower(masked_cholesky(precision, 0.0, where), jnp.eye(len(where), dtype=precision.dtype))
    root /= jnp.linalg.norm(root, axis=0)
    return matmul(root.T, root)


def _invert_in_place(precision: Float[np.ndarray, "nodes nodes"]) -> Float[np.ndarray, "nodes nodes"]:
    """The same by LAPACK's routine for it, which JAX lacks. It takes a third of the arithmetic."""
    cholesky = lapack.spotrf(precision, overwrite_a=True)[0]
    kernel = lapack.spotri(cholesky, overwrite_c=True)[0].T  # Only its lower triangle is filled.
    unit = kernel.diagonal() ** -0.5
    kernel *= unit
    kernel *= unit[:, None]
    for start in range(0, len(kernel), _STRIP):  # A whole transpose would miss the cache at every value.
        strip = slice(start, start + _STRIP)
        kernel[strip, start:] += np.tril(kernel[start:, strip], -1).T
    return kernel
