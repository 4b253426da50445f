"""The chance that a row is relevant, before any answer."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ital_jax._compile import jit
from ital_jax._numerics import matmul

_CLEAN = 4.0  # nats in favour of a pool with nothing irrelevant in it
_FLOOR = 0.002


@jit()
def _target_share(kernel: Array, is_target: Array) -> Array:
    """The target's share of each node's neighbourhood, the node itself left out."""
    closeness = jnp.where(jnp.eye(len(kernel), dtype=bool), 0, jnp.maximum(kernel, 0) ** 3)
    near_target, near_all = matmul(
        closeness, jnp.stack([is_target, jnp.ones_like(is_target)], 1).astype(kernel.dtype)
    ).T
    return near_target / (near_all + 1e-9)


def prior_relevance(
    kernel: Float[Array, "nodes nodes"], is_target: Bool[np.ndarray, "nodes"], is_pool: Bool[np.ndarray, "nodes"]
) -> Float[np.ndarray, "nodes"]:
    """If the target is the pool's relevant part, the chance is in proportion to the ratio of their densities.

    It is modelled as a sigmoid in the log of the target's local share. Slopes and thresholds are weighed by how likely
    they make the target, so a clean pool comes out as all relevant.
    """
    share = np.log(np.asarray(_target_share(kernel, is_target), float) + 1e-9)
    thresholds = np.append(-np.inf, np.quantile(share[is_pool], np.linspace(0, 0.97, 40)))
    slopes = 2.0 ** np.arange(6)[:, None, None] / (share.std() or 1)
    chances = _FLOOR + (1 - _FLOOR) * (1 + np.tanh(slopes * (share - thresholds[:, None]) / 2)) / 2
    fit = np.log(chances[..., is_target] / chances[..., is_pool].mean(-1, keepdims=True)).sum(-1)
    fit[:, 0] += _CLEAN
    chance = np.tensordot(np.exp(fit - fit.max()), chances)
    return chance / chance.max()
