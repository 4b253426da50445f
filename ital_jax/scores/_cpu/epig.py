"""EPIG with its divisions taken out of the joint distribution, and without the target's negligible labels."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from ital_jax._blocks import block_values, even_block, map_blocks
from ital_jax._compile import differentiate_as
from ital_jax._numerics import excess_log, matmul, sum_down, widen
from ital_jax._samples import Answers, Target, Weights, flat

_JOINT = 2**20  # entries of the joint distribution that are held at once
_COLUMNS = 1024  # and the most (target point, label) pairs among them


class _Columns(NamedTuple):
    """The target's (point, label) pairs in blocks, of which only the first `needed` can move a score."""

    posteriors: Float[Array, "blocks pairs samples"]
    marginals: Float[Array, "blocks pairs"]
    needed: Int[Array, ""]


def mean_information(answers: Answers, target: Target, weights: Weights) -> Float[Array, "answers"]:
    """Each answer's share of the mean over the target of I(y_x; y_u)."""
    columns = _columns(target, weights)

    def terms(pairs: Array, weights: Weights, columns: _Columns) -> Array:
        return _information(_ratios(pairs, weights), columns)

    size = block_values(_JOINT) // max(columns.marginals.shape[1], len(answers) // 2, 64)
    return map_blocks(terms, answers, weights, columns, size=size, axis=1) / target.shape[1]


def _ratios(pairs: Float[Array, "samples pairs"], weights: Weights) -> tuple[Array, Float[Array, "pairs"]]:
    """Each sample's probability over the mean probability, and that mean."""
    probs = jnp.exp(widen(pairs))
    marginals = matmul(weights, probs)
    return probs * (1 / jnp.maximum(marginals, jnp.finfo(probs.dtype).tiny ** 0.4)), marginals


def _information(answers: tuple[Array, Array], columns: _Columns) -> Float[Array, "rows"]:
    """Each answer's probability, times the KL divergences by which it would move the target's predictions."""

    def term(answers: tuple[Array, Array], posteriors: Array, marginals: Array) -> Array:
        ratios, probs = answers
        return probs * matmul(marginals, excess_log(matmul(posteriors, ratios)))

    def every_block(answers: tuple[Array, Array], columns: _Columns) -> Array:
        return sum_down(lax.map(jax.checkpoint(lambda block: term(answers, *block)), columns[:2]))

    def needed_blocks(answers: tuple[Array, Array], columns: _Columns) -> Array:
        def add(i: Array, total: Array) -> Array:
            return total + term(answers, columns.posteriors[i], columns.marginals[i])

        return lax.fori_loop(0, columns.needed, add, jnp.zeros_like(answers[1]))

    if len(columns.marginals) == 1:
        return term(answers, columns.posteriors[0], columns.marginals[0])
    return differentiate_as(every_block, needed_blocks)(answers, columns)


def _columns(target: Target, weights: Weights) -> _Columns:
    """A pair adds no more to any score than it adds to its own point's BALD, by the data-processing inequality.

    So with many classes the pairs are sorted by that, and those that together come to less than one rounding error of
    the target's BALD are left out.
    """
    ratios, marginals = _ratios(flat(target), weights)
    size = even_block(len(marginals), block_values(_COLUMNS))
    extra, needed = -len(marginals) % size, jnp.array(len(marginals))
    if target.shape[2] >= 32 and size < len(marginals):
        bounds = lax.stop_gradient(marginals * matmul(weights, excess_log(ratios)))
        order = jnp.argsort(-bounds)
        left = lax.cumsum(bounds[order], reverse=True)
        ratios, marginals, needed = (
            ratios[:, order],
            marginals[order],
            (~(left < jnp.finfo(left.dtype).epsneg * left[0])).sum(),
        )
    posteriors = jnp.pad(ratios * weights[:, None], ((0, 0), (0, extra))).reshape(len(ratios), -1, size)
    return _Columns(posteriors.transpose(1, 2, 0), jnp.pad(marginals, (0, extra)).reshape(-1, size), -(-needed // size))
