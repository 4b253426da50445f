"""Entropy and mutual information: MU, BALD and UAL."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from ital_jax._blocks import even_block, map_blocks
from ital_jax._compile import jit, matmul, widen
from ital_jax.scores._samples import Pool, Scores, Target, Weights, average, check_samples, flat, sample_weights, xlogx

_PAIRS = 2**18  # (candidate, label) pairs that an average holds at once
_JOINT = 2**21  # entries of the joint distribution that EPIG holds at once
_COLUMNS = 2048  # and the most (target point, label) pairs among them

TargetBlocks = tuple[Float[Array, "blocks pairs samples"], Float[Array, "blocks pairs"]]


@jit()
def entropy(pool: Pool, *, log_weights: Weights | None = None) -> Scores:
    """Maximum uncertainty (2.13): the entropy of the mean prediction. `log_weights` weighs the samples."""
    check_samples(pool)

    def terms(pairs: Array, weights: Weights) -> Array:
        return -xlogx(average(jnp.exp, pairs, weights))

    return _sum_labels(map_blocks(terms, flat(pool), sample_weights(pool, log_weights), size=_PAIRS, axis=1), pool)


@jit()
def bald(pool: Pool, *, log_weights: Weights | None = None) -> Scores:
    """BALD (2.14): I(θ; y) = H[mean p] − mean H[p]. `log_weights` weighs the samples."""
    check_samples(pool)

    def p_and_plogp(log_p: Array) -> Array:
        # A CPU loop has one output, so two real sums would read the samples twice. One complex sum reads them once.
        p = jnp.exp(log_p)
        return lax.complex(p, p * jnp.where(p > 0, log_p, 0))

    def terms(pairs: Array, weights: Weights) -> Array:
        means = average(p_and_plogp, pairs, weights)
        return means.imag - xlogx(means.real)

    return _sum_labels(map_blocks(terms, flat(pool), sample_weights(pool, log_weights), size=_PAIRS, axis=1), pool)


@jit()
def epig(pool: Pool, target: Target, *, log_weights: Weights | None = None) -> Scores:
    """UAL over samples, or EPIG (appendix B.3): the mean over the target of I(y_x; y_u).

    `log_weights` weighs the samples, for instance by the capacity-achieving prior of Theorem 1.
    """
    check_samples(pool, target)
    weights = sample_weights(pool, log_weights)
    blocks = target_blocks(target, weights)

    def terms(pairs: Array, weights: Weights, blocks: TargetBlocks) -> Array:
        ratio, marginal = ratios(pairs, weights)
        return marginal * divergence(ratio * weights[:, None], blocks)

    size = _JOINT // max(blocks[1].shape[1], len(pool))
    total = map_blocks(terms, flat(pool), weights, blocks, size=size, axis=1)
    return _sum_labels(total / target.shape[1], pool)


def ratios(pairs: Float[Array, "samples pairs"], weights: Weights) -> tuple[Array, Float[Array, "pairs"]]:
    """Each sample's probability over the mean probability, and that mean."""
    pairs = widen(pairs)
    marginal = matmul(weights, jnp.exp(pairs))
    return jnp.exp(pairs - jnp.log(jnp.maximum(marginal, jnp.finfo(pairs.dtype).tiny ** 0.75))), marginal


def divergence(posteriors: Float[Array, "samples rows"], target: TargetBlocks) -> Float[Array, "rows"]:
    """How far each posterior over the samples moves the predictions: the KL divergence, summed over the target."""

    def add(total: Array, columns: tuple[Array, Array]) -> tuple[Array, None]:
        ratio = matmul(columns[0], posteriors)
        # The terms ratio − 1 sum to 0, and take the rounding error of the ratio with them.
        return total + matmul(columns[1], xlogx(ratio) - (ratio - 1)), None

    return lax.scan(jax.checkpoint(add), jnp.zeros_like(posteriors[0]), target)[0]


def target_blocks(target: Target, weights: Weights) -> TargetBlocks:
    """The target's `ratios` in blocks of columns. Padding has a marginal of 0."""
    ratio, marginal = ratios(flat(target), weights)
    size = even_block(len(marginal), _COLUMNS)
    extra = -len(marginal) % size
    ratio = jnp.pad(ratio, ((0, 0), (0, extra))).reshape(len(ratio), -1, size).transpose(1, 2, 0)
    return ratio, jnp.pad(marginal, (0, extra)).reshape(-1, size)


def _sum_labels(terms: Float[Array, "pairs"], pool: Pool) -> Scores:
    return jnp.maximum(terms.reshape(pool.shape[1:]).sum(-1), 0).astype(pool.dtype)
