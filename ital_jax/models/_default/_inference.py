"""The default model's pure functions: its fit, its predictions and its criterion."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ital_jax import trees
from ital_jax._blocks import block_values, map_blocks
from ital_jax._compile import jit
from ital_jax._eager import namespace, take_rows
from ital_jax.gp import manifold
from ital_jax.gp.manifold import Points, Tuning
from ital_jax.models._default._heads import Opinions

_JUDGED = 512  # the most labels whose evidence is weighed
_BLOCK = 1024


class Pool(NamedTuple):
    """What `prepare` has learnt from the unlabelled data.

    Attributes:
        kernel: The graph's.
        layout: The columns of the features.
        splittable: The features that trees may split, or None if there are none.
        references: Points of the target, and rows of the pool that stand in for more of it.
        is_target: Which references are the target's.
        is_real: Which are not padding.
    """

    kernel: manifold.Nodes
    layout: manifold.Layout
    splittable: Bool[Array, "features"] | None
    references: manifold.Fixed
    is_target: Bool[Array, "references"]
    is_real: Bool[Array, "references"]


class Predictor(NamedTuple):
    """The GP, the trees if there are any, and the head that joins them."""

    gp: manifold.Posterior
    trees: trees.Trees | None
    head: Any


def fit(
    key: PRNGKeyArray, pool: Pool, kind: Any, x: Points, y: Any, where: Any, outputs: int, tuning: Tuning
) -> tuple[Predictor, Opinions]:
    """The predictor for the labels in `where`, which come first, and its opinions of labels that it has not seen.

    The parts are compiled apart, since each depends on only some of the sizes.
    """
    targets, tree_targets, weight = _targets(kind, y, where, outputs)
    judged = take_rows((x, _on_host(targets), where), slice(_JUDGED))
    hyper = manifold.learn(pool.kernel, pool.layout, *judged, weight, tuning, kind.warped)
    if kind.warped:
        targets = tree_targets = manifold.warp(targets, hyper.power)
    gp, left_out = manifold.fit(pool.kernel, hyper, x, targets, where)
    boosted, out_of_fold = None, np.zeros((len(y), 0), np.float32)
    if pool.splittable is not None and outputs <= 32:
        size = {"rounds": 40, "depth": 4, "rate": tuning.tree_rate}
        if len(y) > 1024:
            size = {"rounds": 150, "depth": 6, "rate": tuning.tree_rate / 2}
        # Trees are quick to grow and slow to compile, so all small sets share one size.
        padded = take_rows((x.values, _on_host(tree_targets)), np.arange(max(len(y), _JUDGED)) % len(y))
        boosted, out_of_fold = trees.fit(key, *padded, where.sum(), _odds(hyper, pool), kind.slopes, ridge=0.7, **size)
    opinions = Opinions(left_out, _on_host(out_of_fold)[: min(len(y), manifold.EXACT)])
    return Predictor(gp, boosted, _calibrate(kind, gp, pool, opinions, tree_targets, where, tuning)), opinions


def _on_host(values: Array) -> Any:
    """Cutting a JAX array outside `jit` would compile a function for it."""
    return namespace(values).asarray(values)


@jit("kind", "outputs")
def _targets(kind: Any, y: Array, where: Array, outputs: int) -> tuple[Array, Array, Array]:
    return kind.targets(y, where, outputs)


@jit()
def _odds(hyper: manifold.Hyperparameters, pool: Pool) -> Array:
    """Trees try the columns that the GP has found to matter more often than the others."""
    column, tried = pool.layout.column, pool.splittable * (pool.layout.variance[pool.layout.column] > 0)
    widths = jnp.zeros(len(column)).at[column].add(1)[column]
    even, learnt = tried / jnp.sqrt(widths), tried * manifold.column_shares(hyper, pool.layout)[column] / widths
    return even / (even.sum() + 1e-9) + learnt / (learnt.sum() + 1e-9)


@jit("kind")
def _calibrate(
    kind: Any, gp: manifold.Posterior, pool: Pool, left_out: Opinions, truth: Array, where: Array, tuning: Tuning
) -> Any:
    if kind.warped:
        return kind.calibrated(left_out, truth, where, gp.hyper.power, tuning)
    means = manifold.marginals(gp, pool.references.points)[0].mean
    return kind.calibrated(left_out, truth, where, means.mean(0, where=pool.is_target[:, None]), tuning)


def _tree_scores(predictor: Predictor, x: Points) -> Array:
    return x.values[:, :0] if predictor.trees is None else trees.predict(predictor.trees, x.values)


@jit()
def opinions(predictor: Predictor, x: Points) -> Opinions:
    """What the GP and the trees say of these points."""

    def block(x: Points, predictor: Predictor) -> Opinions:
        return Opinions(manifold.marginals(predictor.gp, x)[0], _tree_scores(predictor, x))

    return map_blocks(block, x, predictor, size=block_values(_BLOCK))


@jit()
def predict(predictor: Predictor, x: Points) -> Float[Array, "points outputs"]:
    """The head's prediction."""
    return predictor.head.predict(opinions(predictor, x))


@jit("n")
def samples(key: PRNGKeyArray, predictor: Predictor, node_root: Array, x: Points, n: int) -> Array:
    """The head's prediction under `n` draws of the GP's errors."""
    errors = manifold.errors(key, predictor.gp, node_root, x, n * predictor.gp.weights.shape[1])
    errors = errors.reshape(len(errors), n, -1).swapaxes(0, 1)
    return predictor.head.samples(opinions(predictor, x), errors, predictor.gp.hyper.noise)


@jit()
def references(predictor: Predictor, relevance: manifold.Relevance, pool: Pool, tuning: Tuning) -> manifold.References:
    """The references, each as important as it is relevant and in doubt."""
    points = pool.references.points
    at, projection = manifold.marginals(predictor.gp, points)
    chance = manifold.relevance(relevance, points.places)
    # A target point counts in full, unless the answers have shown its neighbourhood to be irrelevant.
    prior = jnp.maximum((points.places.prior_relevance - 0.1) / 0.9, 1e-4)
    kept = jnp.minimum(chance / prior, 1) ** 2
    weights = pool.is_real * kept * jnp.where(pool.is_target, 2, chance)
    doubt = predictor.head.doubt(Opinions(at, _tree_scores(predictor, points)), tuning)[0]
    return manifold.References(pool.references, weights * doubt / weights.sum(), projection)


@jit()
def worth(predictor: Predictor, relevance: manifold.Relevance, x: Points, tuning: Tuning) -> Float[Array, "points"]:
    """What a candidate's reduction of variance is multiplied by: its chance of being relevant, and its own doubt."""
    return manifold.relevance(relevance, x.places) * predictor.head.doubt(opinions(predictor, x), tuning)[1]


@jit()
def reduction(gp: manifold.Posterior, x: Points, references: manifold.References) -> Float[Array, "points"]:
    """`manifold.variance_reduction`, a block at a time."""

    def block(x: Points, gp: manifold.Posterior, references: manifold.References) -> Array:
        return manifold.variance_reduction(gp, x, references)[0]

    return map_blocks(block, x, gp, references, size=block_values(_BLOCK) // 4)
