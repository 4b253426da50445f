"""Gradient-boosted trees as a pure function, for the thresholds and interactions that a smooth kernel learns slowly.

Each round draws some random splits, so that one matrix product scores all the splits of a level. Several boosters are
grown side by side, each without one fold of the rows. Their mean is the prediction, and each row has a prediction from
a booster that never saw it. Inside this module, rows lie along the last axis, where the CPU's vectors are.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray, ScalarLike

from ital_jax._compile import jit
from ital_jax._numerics import matmul

Rows = Float[Array, "rows features"]
Outputs = Float[Array, "rows outputs"]
Scores = Float[Array, "*folds outputs rows"]
Slopes = Callable[[Scores, Scores], tuple[Scores, Scores]]

FOLDS = 5
_SAMPLE = 2048  # the most rows that a tree is grown on
_KEPT = 0.8  # the share of those that it sees


class Trees(NamedTuple):
    """Complete binary trees. Node i's children are 2i + 1 and 2i + 2; a row goes right if above the threshold."""

    features: Int[Array, "trees nodes"]
    thresholds: Float[Array, "trees nodes"]
    leaves: Float[Array, "trees leaves outputs"]


def squared_error(scores: Scores, targets: Scores) -> tuple[Scores, Scores]:
    """The negative gradient and the curvature of the loss for numbers.

    Args:
        scores: The boosters' outputs so far.
        targets: What they should be.

    Returns:
        Both, shaped as `scores`.
    """
    return targets - scores, jnp.ones_like(scores)


def softmax_error(scores: Scores, targets: Scores) -> tuple[Scores, Scores]:
    """The negative gradient and the curvature of the loss for one-hot classes.

    A class that no row has stays out of the softmax.

    Args:
        scores: The boosters' outputs so far.
        targets: What they should be.

    Returns:
        Both, shaped as `scores`.
    """
    probs = jax.nn.softmax(scores, -2, where=targets.any(-1, keepdims=True))
    return targets - probs, 2 * probs * (1 - probs)


def _leaf_of(columns: Float[Array, "features rows"], tree: Trees) -> Int[Array, "rows"]:
    """The leaf that each row reaches. Choosing between children from the bottom up needs no gather for each row."""
    nodes = len(tree.features)
    reached: list = list(range(nodes + 1))
    for first in (2**level - 1 for level in reversed(range(nodes.bit_length()))):
        pairs = enumerate(zip(reached[::2], reached[1::2], strict=True), first)
        reached = [jnp.where(columns[tree.features[i]] > tree.thresholds[i], right, left) for i, (left, right) in pairs]
    return reached[0]


def _grow(
    above: Float[Array, "splits rows"],
    barred: Float[Array, "splits"],
    pull: Scores,
    curvature: Scores,
    depth: int,
    ridge: ScalarLike,
) -> tuple[Int[Array, "nodes"], Float[Array, "leaves outputs"], Float[Array, "leaves rows"]]:
    """One tree: the split of each node, the Newton step at each leaf, and the rows of each leaf.

    `barred` is taken off a split's merit. The last split must have every row above it, which gives the nodes' totals.
    """
    sums = jnp.vstack([pull, curvature.mean(0)])

    def merit(sums: Float[Array, "nodes sums splits"]) -> Float[Array, "nodes splits"]:
        return sum(sums[:, output] ** 2 for output in range(len(pull))) / (abs(sums[:, -1]) + ridge)

    members, splits = jnp.ones_like(above[:1]), []
    right = matmul(sums, above.T)[None]  # each node's sums over the rows above each split
    for level in range(depth):
        if level:  # A node's sums and its sibling's add up to their parent's.
            first = matmul(members[::2, None] * sums, above.T)
            right = jnp.stack([first, right - first], 1).reshape(-1, *first.shape[1:])
        splits.append((merit(right) + merit(right[..., -1:] - right) - barred).argmax(1))
        members = (members[:, None] * (above[splits[-1], None] == jnp.arange(2)[:, None])).reshape(-1, sums.shape[1])
    return jnp.concatenate(splits), matmul(members, pull.T) / (matmul(members, curvature.T) + ridge), members


@jit("slopes", "rounds", "depth", "splits", stored=True)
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
    splits: int = 128,
    tried: ScalarLike = 0.5,
    rate: ScalarLike = 0.15,
    ridge: ScalarLike = 1.0,
) -> tuple[Trees, Outputs]:
    """Boost on the first `count` rows. The others are padding.

    Args:
        key: The source of randomness.
        x: The rows.
        targets: Their numbers, or their one-hot classes.
        count: How many of the rows are real.
        odds: How often each feature is tried for a split.
        slopes: The loss, as `squared_error` or `softmax_error`.
        rounds: The trees of each booster.
        depth: The levels of splits in a tree.
        splits: How many random splits are drawn in a round.
        tried: The share of those that each tree tries.
        rate: The share of each Newton step that is taken.
        ridge: What is added to the curvature of each leaf.

    Returns:
        The trees of all the boosters, and each row's prediction by the booster that did not see it.
    """
    size, places, columns = min(len(x), _SAMPLE), jnp.arange(len(x)), x.T
    targets = jnp.where(places < count, targets.T, 0)
    uniform = jax.random.uniform(key, (rounds, 3 * splits + FOLDS * (splits + size) + 1), x.dtype)
    feature, row, side, barred, kept, start = jnp.split(
        uniform, np.cumsum([*[splits] * 3, FOLDS * splits, FOLDS * size]), 1
    )
    features = (feature[..., None] * odds.sum() > jnp.cumsum(odds)[:-1]).sum(2)
    thresholds = x[(row * count).astype(jnp.int32), features] + 1e-3 * (side - 0.5)
    thresholds = jnp.where(np.arange(splits) < splits - 1, thresholds, -jnp.inf)
    barred = (1e30 * (barred >= tried).astype(x.dtype)).reshape(rounds, FOLDS, splits)

    def add_trees(scores: Scores, draws: tuple) -> tuple[Scores, Trees]:
        features, thresholds, barred, kept, start = draws
        # Of many rows, a round sees a run that starts at a random one.
        rows = slice(None) if size == len(x) else ((start * count).astype(jnp.int32) + jnp.arange(size)) % count
        seen = (places[rows] < count) & (places[rows] % FOLDS != jnp.arange(FOLDS)[:, None]) & (kept < _KEPT)
        pull, curvature = (jnp.where(seen[:, None], part, 0) for part in slopes(scores[..., rows], targets[:, rows]))
        above = (columns[:, rows][features] > thresholds[:, None]).astype(x.dtype)
        grow = partial(_grow, above, depth=depth, ridge=ridge)
        chosen, steps, members = jax.vmap(grow)(barred, pull, curvature)
        grown = Trees(features[chosen], thresholds[chosen], steps * rate)
        if size == len(x):
            return scores + matmul(grown.leaves.mT, members), grown
        return scores + lax.map(lambda tree: tree.leaves[_leaf_of(columns, tree)].T, grown), grown

    draws = features, thresholds, barred, kept.reshape(rounds, FOLDS, size), start
    scores, trees = lax.scan(add_trees, jnp.zeros((FOLDS, *targets.shape), x.dtype), draws)
    trees = jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:]), trees)
    return trees._replace(leaves=trees.leaves / FOLDS), scores[places % FOLDS, :, places]


@jit(stored=True)
def predict(trees: Trees, x: Rows) -> Outputs:
    """The sum of the trees.

    Args:
        trees: The first result of `fit`.
        x: The rows.

    Returns:
        A row of outputs for each row.
    """
    columns, nothing = x.T, jnp.zeros((len(x), trees.leaves.shape[2]), x.dtype)
    return lax.scan(lambda total, tree: (total + tree.leaves[_leaf_of(columns, tree)], None), nothing, trees)[0]
