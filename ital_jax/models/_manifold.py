"""The default model: a GP on the pool's neighbour graph, which also learns what is irrelevant."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ital_jax import features, parallel
from ital_jax.gp import manifold
from ital_jax.models._answers import Answers, Points, padded_classes, padded_size
from ital_jax.models._base import Model, Prepared, Setting
from ital_jax.models._relevance import prior_relevance

_COMPONENTS = 40
_MOST_TARGETS, _STAND_INS = 512, 600  # reference points from the target, and from the pool
_CHUNK = 65_536

_sharded = partial(parallel.shard, argnum=1, axis=0)


@dataclass(frozen=True, eq=False)
class Manifold(Model):
    """`gp.manifold` on a graph of the target and a sample of the pool. Other points take after their nearest nodes.

    Images of 16 × 16 pixels or more are described by their gradient histograms.

    Attributes:
        nodes: The most rows in the graph. Building it takes time in their cube, and memory in their square.
        shares: The graph's possible shares of the kernel, the default first.
        draws: Samples for the criteria that have no closed form.
    """

    nodes: int = 4096
    shares: tuple[float, ...] = manifold.SHARES
    draws: int = 50
    candidates: int = 50_000
    criterion: str = "ual"
    scaled: bool = False
    starts_cold = ("ual",)
    most_answers = 8192
    kernel: Any = field(default=None, repr=False)  # These three are filled in by `prepare`.
    references: Any = field(default=None, repr=False)
    targets: int = field(default=0, repr=False)

    @property
    def criteria(self) -> dict[str, Callable[[manifold.Posterior, Points, Points], Array]]:
        return {
            "ual": lambda state, pool, _: _sharded(manifold.ual)(state, pool, self.references, self.targets),
            "margin": lambda state, pool, _: jnp.diff(jnp.sort(jnp.exp(self.log_probs(state, pool)))[:, :-3:-1])[:, 0],
        }

    @property
    def batches(self) -> dict[str, Callable[..., np.ndarray]]:
        def ual(state: manifold.Posterior, pool: Points, target: Points, n: int, where: np.ndarray) -> np.ndarray:
            arguments = (self.kernel, state, pool, self.references, self.targets, n, padded_size(n), where)
            return np.asarray(manifold.batch_ual(*arguments))[:n]

        return {"ual": ual}

    def for_setting(self, setting: Setting) -> Model:
        return replace(self, scaled=bool(setting.blocks))

    def prepare(self, pool: Points, target: Points) -> Prepared:
        random, describe = np.random.default_rng(0), _describer(pool)
        pool, target = describe(pool), describe(target)
        some_target = target[random.permutation(target.shape[0])[: min(_MOST_TARGETS, self.nodes // 2)]]
        some_pool = pool[random.permutation(pool.shape[0])[: self.nodes - some_target.shape[0]]]
        project = features.project(pool, _COMPONENTS, self.scaled)
        points = np.vstack([project(some_target), project(some_pool)])
        first, node_of = np.unique(points.round(4), axis=0, return_index=True, return_inverse=True)[1:]
        graph = features.neighbour_graph(points[first])
        kernel, parts = jnp.asarray(graph.kernel), np.split(node_of, [some_target.shape[0]])
        prior = prior_relevance(kernel, *(np.isin(np.arange(len(first)), part) for part in parts))

        def place(x: Points) -> Points:
            coordinates, nearest, weights = graph.place(x)
            chance = (weights * prior[nearest]).sum(1) / weights.sum(1)
            return np.column_stack([coordinates, nearest, weights, chance]).astype(np.float32)

        def encode(x: Points) -> Points:
            return np.vstack([place(project(x[start : start + _CHUNK])) for start in range(0, x.shape[0], _CHUNK)])

        odds = prior[parts[1]] ** 2
        stand_ins = random.choice(parts[1], min(_STAND_INS, len(odds)), replace=False, p=odds / odds.sum())
        references = manifold.columns(kernel, place(points[first][np.append(parts[0], stand_ins)]))
        model = replace(self, kernel=kernel, references=references, targets=len(parts[0]))
        return Prepared(encode(pool), np.asarray(model._target), lambda x: encode(describe(x)), model)

    def fit(self, key: PRNGKeyArray, answers: Answers) -> manifold.Posterior:
        x, y = answers.padded(padded_size(len(answers.y)))
        where, classes = np.arange(len(y)) < len(answers.y), padded_classes(max(answers.classes, 10))
        return manifold.fit(self.kernel, x, y, where, classes, self._target, self.shares)

    def log_probs(self, state: manifold.Posterior, x: Points) -> Array:
        return _sharded(manifold.predict)(state, x)[0]

    def relevance(self, state: manifold.Posterior, x: Points) -> Array:
        return _sharded(manifold.predict)(state, x)[1]

    def samples(self, key: PRNGKeyArray, state: manifold.Posterior, x: Points) -> Array:
        return parallel.shard(manifold.samples, 3, axis=0, out_axis=1)(key, state, self._node_root, x, self.draws)

    def coordinates(self, x: Points) -> Array:
        return manifold.coordinates(x)

    @cached_property
    def _target(self) -> Array:
        return jnp.asarray(np.asarray(self.references.x)[: self.targets])

    @cached_property
    def _node_root(self) -> Array:
        return jnp.linalg.cholesky(self.kernel + 1e-4 * jnp.eye(len(self.kernel), dtype=self.kernel.dtype))


def _describer(pool: Points) -> Callable[[Points], Points]:
    if pool.ndim not in (3, 4) or min(pool.shape[1:3]) < 16:
        return lambda x: x
    low, high = float(pool.min()), float(pool.max())
    return lambda x: np.asarray(features.gradient_histograms(x, low, high if high > low else low + 1))
