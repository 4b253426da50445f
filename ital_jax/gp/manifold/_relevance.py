"""The chance that a row is relevant: first from the target's density, and then corrected by the answers."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ital_jax._blocks import block_values, map_blocks
from ital_jax._compile import jit
from ital_jax._linalg import masked_cholesky, solve_factored
from ital_jax._numerics import matmul
from ital_jax.gp.manifold._geometry import Anchors, Nodes, Places, anchor, geometry_covariance

_CLEAN = 4.0  # nats in favour of a pool with nothing irrelevant in it
_FLOOR = 0.002  # the least prior chance
_NOISE = 0.1  # of the regression on the answers
_TARGET_NOISE = 1.0  # A target point is no random row of the pool, so it says less than an answer does.


class Relevance(NamedTuple):
    """A GP regression, under the geometry's kernel, of how far the prior chance was wrong at each answer."""

    answers: Anchors
    weights: Float[Array, "answers"]


@jit(stored=True)
def _target_share(nodes: Nodes, is_target: Array, is_real: Array) -> Array:
    """The target's share of each node's neighbourhood, the node itself left out."""

    def block(rows: tuple[Array, Array], members: Array) -> Array:
        kernel, numbers = rows
        closeness = jnp.where(numbers[:, None] == jnp.arange(len(members)), 0, jnp.maximum(kernel, 0) ** 3)
        near_target, near_all = matmul(closeness, members).T
        return near_target / (near_all + 1e-9)

    members = jnp.stack([is_target, is_real], 1).astype(nodes.dtype)
    return map_blocks(block, (nodes, jnp.arange(len(nodes))), members, size=block_values(128))


def prior_relevance(
    nodes: Nodes, is_target: Bool[np.ndarray, "nodes"], is_pool: Bool[np.ndarray, "nodes"]
) -> Float[np.ndarray, "nodes"]:
    """If the target is the pool's relevant part, the chance is in proportion to the ratio of their densities.

    It is modelled as a sigmoid in the log of the target's local share. Slopes and thresholds are weighed by how likely
    they make the target, so a clean pool comes out as all relevant. This runs once, on the host.

    Args:
        nodes: The kernel between the graph's nodes.
        is_target: The nodes that are points of the target.
        is_pool: Those that are rows of the pool.

    Returns:
        Each node's chance of being relevant.
    """
    is_real = is_target | is_pool
    share = np.log(np.asarray(_target_share(nodes, is_target, is_real), float) + 1e-9)
    thresholds = np.append(-np.inf, np.quantile(share[is_pool], np.linspace(0, 0.97, 40)))
    slopes = 2.0 ** np.arange(6)[:, None, None] / (share[is_real].std() or 1)
    chances = _FLOOR + (1 - _FLOOR) * (1 + np.tanh(slopes * (share - thresholds[:, None]) / 2)) / 2
    fit = np.log(chances[..., is_target] / chances[..., is_pool].mean(-1, keepdims=True)).sum(-1)
    fit[:, 0] += _CLEAN
    chance = np.tensordot(np.exp(fit - fit.max()), chances)
    return chance / chance.max()


@jit(stored=True)
def fit_relevance(
    nodes: Nodes,
    places: Places,
    relevant: Bool[Array, "answers"],
    where: Bool[Array, "answers"],
    is_target: Bool[Array, "answers"],
) -> Relevance:
    """The correction from the rows in `where`: answers, and points of the target.

    The target's points are relevant for certain. They keep an irrelevant answer from condemning their neighbourhood.

    Args:
        nodes: The kernel between the graph's nodes.
        places: Where the points lie in the pool's geometry.
        relevant: Whether each point is relevant.
        where: The rows that are not padding.
        is_target: Which of them are points of the target.

    Returns:
        The fit, for `relevance`.
    """
    answers, surprise = anchor(nodes, places), jnp.where(where, relevant - places.prior_relevance, 0)
    noise = jnp.where(is_target, np.float32(_TARGET_NOISE), np.float32(_NOISE))
    cholesky = masked_cholesky(geometry_covariance(places, answers), noise, where)
    return Relevance(answers, solve_factored(cholesky, surprise))


@jit(stored=True)
def relevance(fitted: Relevance, places: Places) -> Float[Array, "points"]:
    """The chance that each point is relevant.

    Args:
        fitted: What `fit_relevance` returns.
        places: Where the points lie in the pool's geometry.

    Returns:
        A probability for each point.
    """

    def block(places: Places, fitted: Relevance) -> Array:
        correction = matmul(geometry_covariance(places, fitted.answers), fitted.weights)
        return _without_noise(places.prior_relevance + correction)

    return map_blocks(block, places, fitted, size=block_values(1024))


def relevance_before(places: Places) -> Float[Array, "points"]:
    """What `relevance` is before any answer.

    Args:
        places: Where the points lie in the pool's geometry.

    Returns:
        A probability for each point.
    """
    return _without_noise(places.prior_relevance)


def _without_noise(chance: Array) -> Array:
    """The noise would leave a row that is known to be irrelevant a chance of a tenth."""
    return jnp.clip((chance - _NOISE) / (1 - _NOISE), 1e-4, 1)
