"""Gradient-boosted trees as a pure function, for the thresholds and interactions that a smooth kernel learns slowly.

Each tree chooses among a few random splits, so that one matrix product scores all the splits of a level. Several
boosters are grown side by side, each without one fold of the rows. Their mean is the prediction, and each row has a
prediction from a booster that never saw it.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, ScalarLike

from ital_jax._compile import jit
from ital_jax._numerics import matmul

Rows = Float[Array, "rows features"]
Outputs = Float[Array, "rows outputs"]
Slopes = Callable[[Outputs, Outputs], tuple[Outputs, Outputs]]

FOLDS = 5
_SPLITS = 64  # the candidate splits of a tree
_SAMPLE = 2048  # the most rows that a tree is grown on
_KEPT = 0.8  # the share of those that it sees


class Trees(NamedTuple):
    """Complete binary trees. Node i's children are 2i + 1 and 2i + 2; a row goes right if above the threshold."""

    features: Int[Array, "trees nodes"]
    thresholds: Float[Array, "trees nodes"]
    leaves: Float[Array, "trees leaves outputs"]


def squared_error(scores: Outputs, targets: Outputs) -> tuple[Outputs, Outputs]:
    """The negative gradient and the curvature of the loss for numbers."""
    return targets - scores, jnp.ones_like(scores)


def softmax_error(scores: Outputs, targets: Outputs) -> tuple[Outputs, Outputs]:
    """The same for one-hot classes. A class that no row has stays out of the softmax."""
    probs = jax.nn.softmax(scores, where=targets.any(0))
    return targets - probs, 2 * probs * (1 - probs)


def _leaf_of(x: Rows, features: Int[Array, "nodes"], thresholds: Float[Array, "nodes"]) -> Int[Array, "rows"]:
    node = jnp.zeros(len(x), jnp.int32)
    for _ in range(len(features).bit_length()):
        node = 2 * node + 1 + (jnp.take_along_axis(x, features[node, None], 1)[:, 0] > thresholds[node])
    return node - len(features)


def _grow(above: Float[Array, "rows splits"], pull: Outputs, curvature: Outputs, depth: int, ridge: Array) -> tuple:
    """The split of each node, and the Newton step at each leaf."""
    sums = jnp.column_stack([pull, curvature.mean(1)])

    def merit(sums: Array) -> Array:
        return (sums[:, :-1] ** 2).sum(1) / (sums[:, -1] + ridge)

    node, splits = jnp.zeros(len(above), jnp.int32), []
    for level in range(depth):
        by_node = (jax.nn.one_hot(node, 2**level, dtype=sums.dtype)[:, :, None] * sums[:, None]).reshape(len(sums), -1)
        right = matmul(by_node.T, above).reshape(2**level, sums.shape[1], -1)
        left = by_node.sum(0).reshape(2**level, -1, 1) - right
        splits.append((merit(left) + merit(right)).argmax(1))
        node = 2 * node + jnp.take_along_axis(above, splits[-1][node, None], 1)[:, 0].astype(jnp.int32)
    members = jax.nn.one_hot(node, 2**depth, dtype=sums.dtype).T
    return jnp.concatenate(splits), matmul(members, pull) / (matmul(members, curvature) + ridge)


@jit("slopes", "rounds", "depth")
def fit(
    key: PRNGKeyArray,
    x: Rows,
    targets: Outputs,
    count: Int[Array, ""],
    odds: Float[Array, "features"],
    slopes: Slopes,
    *,
    rounds: int = 60,
    depth: int = 4,
    rate: ScalarLike = 0.15,
    ridge: ScalarLike = 1.0,
) -> tuple[Trees, Outputs]:
    """Boost on the first `count` rows. The others are padding.

    Args:
        odds: How often each feature is tried for a split.
        slopes: The loss, as `squared_error` or `softmax_error`.
        rounds: The trees of each booster.
        depth: The levels of splits in a tree.
        rate: The share of each Newton step that is taken.
        ridge: What is added to the curvature of each leaf.

    Returns:
        The trees of all the boosters, and each row's prediction by the booster that did not see it.
    """
    size, places = min(len(x), _SAMPLE), jnp.arange(len(x))
    targets = jnp.where(places[:, None] < count, targets, 0)

    def add_tree(scores: Outputs, key: PRNGKeyArray, fold: Array) -> tuple[Outputs, Trees]:
        uniform = jax.random.uniform(key, (3 * _SPLITS + size + 1,), x.dtype)
        feature, row, side, kept = jnp.split(uniform[:-1], [_SPLITS, 2 * _SPLITS, 3 * _SPLITS])
        features = (feature[:, None] * odds.sum() > jnp.cumsum(odds)[:-1]).sum(1)
        thresholds = x[(row * count).astype(jnp.int32), features] + 1e-3 * (side - 0.5)
        # Of many rows, a tree sees a run that starts at a random one.
        rows = places if size == len(x) else ((uniform[-1] * count).astype(jnp.int32) + jnp.arange(size)) % count
        seen: Bool[Array, "rows 1"] = ((rows < count) & (rows % FOLDS != fold) & (kept < _KEPT))[:, None]
        pull, curvature = (jnp.where(seen, part, 0) for part in slopes(scores[rows], targets[rows]))
        above = (x[rows][:, features] > thresholds).astype(x.dtype)
        splits, steps = _grow(above, pull, curvature, depth, jnp.asarray(ridge, x.dtype))
        tree = Trees(features[splits], thresholds[splits], rate * steps)
        return scores + tree.leaves[_leaf_of(x, tree.features, tree.thresholds)], tree

    def boost(fold: Array) -> tuple[Outputs, Trees]:
        keys = jax.random.split(jax.random.fold_in(key, fold), rounds)
        return lax.scan(lambda scores, key: add_tree(scores, key, fold), jnp.zeros_like(targets), keys)

    scores, trees = lax.map(boost, jnp.arange(FOLDS))
    trees = jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:]), trees)
    return trees._replace(leaves=trees.leaves / FOLDS), scores[places % FOLDS, places]


@jit()
def predict(trees: Trees, x: Rows) -> Outputs:
    """The sum of the trees."""
    columns = x.T

    def add(total: Array, tree: Trees) -> tuple[Array, None]:
        # Choosing between the children's leaves, from the bottom up, needs no gather for each row.
        nodes = len(tree.features)
        reached: list = list(range(nodes + 1))
        for first in (2**level - 1 for level in reversed(range(nodes.bit_length()))):
            pairs = enumerate(zip(reached[::2], reached[1::2], strict=True), first)
            reached = [
                jnp.where(columns[tree.features[i]] > tree.thresholds[i], right, left) for i, (left, right) in pairs
            ]
        return total + tree.leaves[reached[0]], None

    return lax.scan(add, jnp.zeros((len(x), trees.leaves.shape[2]), x.dtype), trees)[0]
