"""The pool's geometry, built once from the pool and the target."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from ital_jax import features
from ital_jax._eager import is_traced, namespace
from ital_jax.gp import manifold

_COMPONENTS = 40  # Text gets twice as many, as its classes are often many and alike.
MOST_TARGETS = 512  # of the target's points that become nodes
_CHUNK = 65_536


class Geometry(NamedTuple):
    """A neighbour graph of the target and a sample of the pool. Other points take after their nearest nodes."""

    project: features.Projection
    graph: features.Graph
    kernel: manifold.Nodes  # The graph's kernel, padded to one of a few sizes.
    prior_relevance: Float[Any, "nodes"]

    def __call__(self, x: Float[Any, "points features"]) -> manifold.Places:
        """Where these points lie."""
        parts = [self._place(x[start : start + _CHUNK]) for start in range(0, len(x), _CHUNK)]
        return manifold.Places(*map(namespace(parts).concatenate, zip(*parts, strict=True)))

    def _place(self, x: Any) -> manifold.Places:
        coordinates, nearest, weights = self.graph._replace(kernel=self.kernel).place(self.project(x))
        xp = namespace(coordinates, self)
        chance = (weights * xp.asarray(self.prior_relevance)[nearest]).sum(1) / weights.sum(1)
        coordinates = xp.pad(coordinates, ((0, 0), (0, -coordinates.shape[1] % _COMPONENTS)))
        return manifold.Places(coordinates, nearest, weights.astype(np.float32), chance.astype(np.float32))


def build_geometry(pool: Any, target: Any, nodes: int, setting: Any) -> Geometry:
    """The geometry on at most `nodes` nodes. Building it takes time in their cube, and memory in their square."""
    if is_traced(pool, target):
        raise ValueError(
            "the pool's graph is built from its values, so the pool and the target cannot be traced arguments: "
            "close over them, or call loop.init outside the transformation"
        )
    pool, target, random = np.asarray(pool), np.asarray(target), np.random.default_rng(0)
    some_target = target[random.permutation(len(target))[: min(MOST_TARGETS, nodes // 2)]]
    some_pool = pool[random.permutation(len(pool))[: nodes - len(some_target)]]
    kinds = np.repeat([block.kind for block in setting.blocks], [block.width for block in setting.blocks]).astype(str)
    # A text's embedding says better than its words which texts are alike, so where there is one, the words stay out.
    used = ~((kinds == "words") & ("text" in kinds)) if len(kinds) == pool.shape[1] else True
    components = _COMPONENTS * (1 + ("text" in kinds or "words" in kinds))
    project = features.project(pool, components, scaled=bool(setting.blocks), used=used)
    points = np.vstack([project(some_target), project(some_pool)])
    first, node_of = np.unique(points.round(4), axis=0, return_index=True, return_inverse=True)[1:]
    graph = features.neighbour_graph(points[first])
    size = next((size for size in (512, 4096) if len(first) <= size), len(first))
    kernel = jax.device_put(graph.kernel if size == len(first) else np.pad(graph.kernel, (0, size - len(first))))
    members = (np.isin(np.arange(size), part) for part in np.split(node_of, [len(some_target)]))
    prior = manifold.prior_relevance(kernel, *members) if setting.has_target else np.ones(size)
    return Geometry(project, graph._replace(kernel=None), kernel, prior.astype(np.float32))


def describe_images(pool: Any) -> Any:
    """A function that turns images of 16 × 16 pixels or more into gradient histograms, and flattens anything else."""
    if pool.ndim not in (3, 4) or min(pool.shape[1:3]) < 16:
        return jax.tree_util.Partial(_flatten)
    low, high = pool.min().astype(np.float32), pool.max().astype(np.float32)
    return jax.tree_util.Partial(_histograms, low, high + (high == low))


def _flatten(x: Any) -> Any:
    return x.reshape(len(x), -1)


def _histograms(low: Any, high: Any, x: Any) -> Any:
    histograms = features.gradient_histograms(x, low, high)
    return namespace(histograms).asarray(histograms)
