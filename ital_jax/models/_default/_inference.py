"""The default model's pure functions: its fit, its predictions and its criterion."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ital_jax import parallel, trees
from ital_jax._blocks import block_values, map_blocks
from ital_jax._compile import jit
from ital_jax._eager import count_rows, is_traced, namespace, take_rows
from ital_jax._linalg import cholesky, solve_factored
from ital_jax._numerics import matmul
from ital_jax.gp import manifold
from ital_jax.gp.manifold import Points, Tuning
from ital_jax.models._default._opinions import About, Opinions

_JUDGED = 512  # the most labels whose evidence is weighed
_RIDGE = 2.0
BLOCK = 1024  # rows that are predicted at once


class Pool(NamedTuple):
    """What `prepare` has learnt from the unlabelled data.

    Attributes:
        kernel: The graph's.
        layout: The columns of the features.
        splittable: The features that trees may split, or None if there are none.
        references: Points of the target, and rows of the pool that stand in for more of it.
        is_target: Which references are the target's.
        is_real: Which are not padding.
        witnesses: The points of the target from which relevance is learnt.
    """

    kernel: manifold.Nodes
    layout: manifold.Layout
    splittable: Bool[Any, "features"]
    references: manifold.Fixed
    is_target: Bool[Any, "references"]
    is_real: Bool[Any, "references"]
    witnesses: Any


class Predictor(NamedTuple):
    """The GP; on tables, the trees and the weights of a ridge regression; and the head that joins them."""

    gp: manifold.Posterior
    table: tuple[trees.Trees, Float[Array, "features outputs"]] | None
    head: Any


def fit(
    key: PRNGKeyArray, pool: Pool, kind: Any, x: Points, y: Any, where: Any, outputs: int, tuning: Tuning
) -> tuple[Predictor, Opinions, Float[Array, "references"]]:
    """The predictor for the labels in `where`, which come first; its opinions of them when each is left out; and its
    doubt at the references.

    The parts are compiled apart, since each depends on only some of the sizes.
    """
    targets, tree_targets, weight = _targets(kind, y, where, outputs)
    targets = _on_host(targets)
    # Columns of zeros change nothing, and let most numbers of classes share one compilation.
    wide = namespace(targets).pad(targets[:_JUDGED], ((0, 0), (0, max(32 - targets.shape[1], 0) * (not kind.warped))))
    x_judged, judged = take_rows((x, where), slice(_JUDGED))
    anchors = manifold.anchor(pool.kernel, take_rows(x.places, slice(manifold.EXACT)))
    hyper = manifold.learn(anchors, pool.layout, x_judged, wide, judged, weight, tuning, kind.warped)
    if kind.warped:
        targets = tree_targets = manifold.warp(targets, hyper.power)
    gp, left_out = manifold.fit(anchors, hyper, x, targets, where)
    others: list[Any]
    table, others = None, [np.zeros((len(y), 0), np.float32)] * 2
    if pool.splittable is not None and kind.slopes and outputs <= 32:
        size = {"rounds": 40, "depth": 4, "rate": tuning.tree_rate}
        if len(y) > 1024:
            size = {"rounds": 150, "depth": 6, "rate": tuning.tree_rate / 2}
        odds = _odds(hyper, pool)
        boosted, out_of_fold = trees.fit(key, x.values, tree_targets, where.sum(), odds, kind.slopes, ridge=0.7, **size)
        weights, ridge_left_out = _ridge(x, targets, where)
        table, others = (boosted, weights), [out_of_fold, ridge_left_out]
    unseen = Opinions(left_out, *(_on_host(part)[: min(len(y), manifold.EXACT)] for part in others))
    at_references = by_blocks(opinions, (gp, table), pool.references.points)
    columns = (pool.layout.variance > 0).sum()
    head, doubt = _calibrate(
        kind, unseen, tree_targets, where, at_references, pool.is_target, (hyper.power, columns), tuning
    )
    return Predictor(gp, table, head), unseen, doubt


def _on_host(values: Array) -> Any:
    """Cutting a JAX array outside `jit` would compile a function for it."""
    return namespace(values).asarray(values)


@jit("kind", "outputs", stored=True)
def _targets(kind: Any, y: Array, where: Array, outputs: int) -> tuple[Array, Array, Array]:
    return kind.targets(y, where, outputs)


def _plain_features(x: Points) -> Array:
    return jnp.pad((x.values + x.ranks) / 2, ((0, 0), (0, 1)), constant_values=3)  # The last is the intercept.


@jit(stored=True)
def _ridge(x: Points, targets: Array, where: Array) -> tuple[Array, Array]:
    """The weights of a ridge regression, and its prediction of each row from the others."""
    features = _plain_features(x) * where[:, None]
    gram = matmul(features.T, features)
    root = manifold.inverse_root(gram, _RIDGE + 1e-5 * gram.max(), jnp.ones(len(gram), bool))
    whitened = matmul(features, root.T)
    pull, kept = matmul(whitened.T, targets), jnp.maximum(1 - (whitened**2).sum(1, keepdims=True), 1e-3)
    return matmul(root.T, pull), targets - (targets - matmul(whitened, pull)) / kept


@jit(stored=True)
def towards(values: Array, wanted: Array, others: Array, ridge: Array) -> Float[Array, "features"]:
    """The slopes of a ridge regression of `wanted` against `others`, each side as heavy as the smaller is."""
    counts = jnp.maximum(jnp.stack([wanted.sum(), others.sum()]), 1)
    roots = jnp.sqrt(counts.min() * (wanted / counts[0] + others / counts[1])).astype(values.dtype)
    rows = roots[:, None] * (values - matmul(roots**2, values) / (roots**2).sum())
    signs = jnp.where(wanted, roots, -roots)
    if len(rows) < rows.shape[1]:  # The dual form is the smaller.
        return matmul(solve_factored(cholesky(matmul(rows, rows.T) + ridge * jnp.eye(len(rows))), signs), rows)
    return solve_factored(cholesky(matmul(rows.T, rows) + ridge * jnp.eye(rows.shape[1])), matmul(signs, rows))


@jit(stored=True)
def _odds(hyper: manifold.Hyperparameters, pool: Pool) -> Array:
    """Trees try the columns that the GP has found to matter more often than the others."""
    column, tried = pool.layout.column, pool.splittable * (pool.layout.variance[pool.layout.column] > 0)
    widths = jnp.zeros(len(column)).at[column].add(1)[column]
    even, learnt = tried / jnp.sqrt(widths), tried * manifold.column_shares(hyper, pool.layout)[column] / widths
    return even / (even.sum() + 1e-9) + learnt / (learnt.sum() + 1e-9)


@jit("kind", stored=True)
def _calibrate(
    kind: Any,
    unseen: Opinions,
    truth: Array,
    where: Array,
    at: Opinions,
    is_target: Array,
    known: tuple[Array, Array],
    tuning: Tuning,
) -> tuple[Any, Array]:
    about = About(at.gp.mean.mean(0, where=is_target[:, None]), *known)
    head = kind.calibrated(unseen, truth, where, about, tuning)
    return head, head.doubt(at, tuning)[0]


def by_blocks(function: Callable[..., Any], state: Any, x: Any, *shared: Any) -> Any:
    """`function(state, x, *shared)` on blocks of one size, so that no number of points needs its own compilation."""
    if is_traced(state, x, shared):
        return map_blocks(
            lambda x, state, shared: function(state, x, *shared), x, state, shared, size=block_values(BLOCK)
        )
    count, size = count_rows(x), block_values(BLOCK) * jax.local_device_count()
    x, sharded = jax.tree.map(np.asarray, x), parallel.shard(function, 1, axis=0)
    blocks = (take_rows(x, np.arange(start, start + size) % count) for start in range(0, count, size))
    parts = [sharded(state, block, *shared) for block in blocks]
    return jax.tree.map(lambda *blocks: namespace(blocks).concatenate(blocks)[:count], *parts)


@jit(stored=True)
def opinions(members: tuple[manifold.Posterior, Any], x: Points) -> Opinions:
    """What the first two members of a `Predictor` say of these points."""
    (gp, table), nothing = members, x.values[:, :0]
    others = (trees.predict(table[0], x.values), matmul(_plain_features(x), table[1])) if table else (nothing, nothing)
    return Opinions(manifold.marginals(gp, x)[0], *others)


def predict(predictor: Predictor, x: Points) -> Float[Array, "points outputs"]:
    """The head's prediction."""
    return decide(predictor.head, opinions(predictor[:2], x))


@jit(stored=True)
def decide(head: Any, opinions: Opinions) -> Float[Array, "points outputs"]:
    """The head's prediction from these opinions."""
    return head.predict(opinions)


@jit("n", stored=True)
def samples(key: PRNGKeyArray, predictor: Predictor, node_root: Array, x: Points, n: int) -> Array:
    """The head's prediction under `n` draws of the GP's errors."""
    errors = manifold.errors(key, predictor.gp, node_root, x, n * predictor.gp.weights.shape[1])
    errors = errors.reshape(len(errors), n, -1).swapaxes(0, 1)
    return predictor.head.samples(opinions(predictor[:2], x), errors, predictor.gp.hyper.noise)


def covariance_only(gp: manifold.Posterior) -> manifold.Posterior:
    """The posterior without its mean, so that what needs only its covariance compiles once for any outputs."""
    return gp._replace(weights=np.zeros((len(gp.root), 0), np.float32))  # type: ignore[arg-type]


@jit(stored=True)
def references(gp: manifold.Posterior, chance: Array, doubt: Array, pool: Pool) -> manifold.References:
    """The references, each as important as it is in doubt and likely to be relevant."""
    points = pool.references.points
    # A target point counts in full, unless the answers have shown its neighbourhood to be irrelevant.
    kept = jnp.minimum(chance / manifold.relevance_before(points.places), 1) ** 2
    weights = pool.is_real * kept * jnp.where(pool.is_target, 2, chance)
    importance, (at, projection) = weights * doubt / weights.sum(), manifold.marginals(gp, points)
    return manifold.References(pool.references, importance, projection, matmul(importance, at.deviation**2))


def relevance(fitted: manifold.Relevance | None, places: manifold.Places) -> Float[Any, "points"]:
    """The chance that each point is relevant. With no fit, nothing has suggested that any point is not."""
    return np.ones(len(places.nodes), np.float32) if fitted is None else manifold.relevance(fitted, places)


def worth(predictor: Predictor, x: Points, fitted: manifold.Relevance | None, tuning: Tuning) -> Float[Array, "points"]:
    """What a candidate's reduction of variance is multiplied by: its chance of being relevant, and its own doubt."""
    return _worth(predictor.head, opinions(predictor[:2], x), relevance(fitted, x.places), tuning)


@jit(stored=True)
def _worth(head: Any, at: Opinions, chance: Array, tuning: Tuning) -> Array:
    return chance * head.doubt(at, tuning, chance)[1]
