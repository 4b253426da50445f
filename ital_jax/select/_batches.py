"""Batches chosen jointly: greedily, each pick given every labelling of the picks before it.

Labellings are enumerated while there are at most `labellings` of them, and from then on that many are kept.
"""

import itertools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ital_jax._blocks import block_values, map_blocks
from ital_jax._checks import check_count
from ital_jax._compile import jit
from ital_jax._numerics import matmul, products, widen, xlogx
from ital_jax._samples import Pool, Scores, Target, check_samples, flat
from ital_jax.scores import bald, entropy, epig
from ital_jax.scores.hypothetical import regrets, sort_target
from ital_jax.select._distinct import pick_distinct

Labellings = Float[Array, "labellings samples"]  # each one's log-likelihood under each sample
Mask = Bool[Array, "candidates"] | None
Picks = Int[Array, "n"]


def _grow(
    pool: Pool,
    n: int,
    width: int,
    where: Mask,
    score: Callable[[Labellings], Scores],
    prune: Callable[[Labellings, Array], Labellings],
) -> Picks:
    """Pick by `score`, carrying the labellings of the picks so far. `prune` cuts them down to `width`."""
    check_count("n", n, 1, pool.shape[1])
    check_count("labellings", width)

    def extend(labellings: Labellings, pick: Array, step: Array) -> Labellings:
        longer = (labellings[:, None] + pool[:, pick].T).reshape(-1, len(pool))
        return longer if len(longer) <= width else prune(longer, step)

    growing = next(steps for steps in itertools.count() if pool.shape[2] ** steps >= width)
    return pick_distinct(score, extend, jnp.zeros((1, len(pool)), pool.dtype), pool.swapaxes(0, 1), n, where, growing)


def _posteriors(labellings: Labellings) -> tuple[Float[Array, "labellings"], Labellings]:
    """Each labelling's probability, and the log-posterior over the samples that it leads to."""
    evidence = jax.nn.logsumexp(labellings, 1, keepdims=True)
    return jax.nn.softmax(evidence[:, 0]), jnp.where(evidence > -jnp.inf, labellings - evidence, 0)


def _resampler(key: PRNGKeyArray, width: int) -> Callable[[Labellings, Array], Labellings]:
    """Systematic resampling, which leaves `width` labellings of equal weight."""

    def resample(labellings: Labellings, step: Array) -> Labellings:
        probs, posteriors = _posteriors(labellings)
        total = jnp.cumsum(probs)
        draws = (
            jnp.arange(width, dtype=total.dtype)
            + jax.random.uniform(jax.random.fold_in(key, step), (), total.dtype, 0.01, 0.99)
        ) / width
        return posteriors[jnp.searchsorted(total, draws * total[-1])]

    return resample


@jit("n", "labellings")
def batch_bald(key: PRNGKeyArray, pool: Pool, n: int, *, labellings: int = 10_000, where: Mask = None) -> Picks:
    """`n` distinct rows that greedily maximise I(θ; their labels): BatchBALD.

    Args:
        key: The source of randomness.
        pool: Log-probabilities of the candidates' labels, under each sample.
        n: How many rows to pick.
        labellings: The most labellings of the picks so far that are carried.
        where: The rows that may be picked. By default, all.

    Returns:
        Distinct rows of the pool, in the order in which they were picked.

    Raises:
        ValueError: If the shapes do not match, or the pool has fewer than `n` rows.

    Examples:
        The second row is a copy of the first, so the batch takes the third instead:

        >>> probs = jnp.array([[[0.9, 0.1], [0.9, 0.1], [0.7, 0.3]], [[0.1, 0.9], [0.1, 0.9], [0.3, 0.7]]])
        >>> batch_bald(jax.random.key(0), jnp.log(probs), 2).tolist()
        [0, 2]
    """
    check_samples(pool)
    pool = lax.stop_gradient(widen(pool))
    noise = entropy(pool) - bald(pool)

    def score(so_far: Labellings) -> Scores:
        probs, posteriors = _posteriors(so_far)

        def block(pairs: Array, probs: Array, posteriors: Array) -> Array:
            return -matmul(probs, xlogx(products(posteriors, jnp.exp(pairs))))

        terms = map_blocks(
            block, flat(pool), probs, jnp.exp(posteriors), size=block_values(2**20) // len(so_far), axis=1
        )
        return terms.reshape(pool.shape[1:]).sum(1) - noise

    return _grow(pool, n, labellings, where, score, _resampler(key, labellings))


@jit("n", "labellings")
def batch_epig(
    key: PRNGKeyArray, pool: Pool, target: Target, n: int, *, labellings: int = 128, where: Mask = None
) -> Picks:
    """`n` distinct rows that greedily maximise the mean over the target of I(their labels; y_u).

    Args:
        key: The source of randomness.
        pool: Log-probabilities of the candidates' labels, under each sample.
        target: The same for the target's points, under the same samples.
        n: How many rows to pick.
        labellings: The most labellings of the picks so far that are carried.
        where: The rows that may be picked. By default, all.

    Returns:
        Distinct rows of the pool, in the order in which they were picked.

    Raises:
        ValueError: If the shapes do not match, or the pool has fewer than `n` rows.
    """
    check_samples(pool, target)
    pool, target = lax.stop_gradient((widen(pool), target))

    def score(so_far: Labellings) -> Scores:
        def add(total: Scores, one: tuple[Array, Array]) -> tuple[Scores, None]:
            return total + one[0] * epig(pool, target, log_weights=one[1]), None

        return lax.scan(add, jnp.zeros_like(pool[0, :, 0]), _posteriors(so_far))[0]

    return _grow(pool, n, labellings, where, score, _resampler(key, labellings))


@jit("n", "labellings", "reduction")
def batch_dial(
    pool: Pool, target: Target, n: int, *, labellings: int = 64, reduction: str = "mean_log", where: Mask = None
) -> Picks:
    """`n` distinct rows that greedily minimise the regret under their worst labelling (4.5). The worst are kept.

    Args:
        pool: Log-probabilities of the candidates' labels, under each sample.
        target: The same for the target's points, under the same samples.
        n: How many rows to pick.
        labellings: The most labellings of the picks so far that are carried.
        reduction: How the target's normalisers become one number: "mean_log" (4.7), "mean" (4.6) or "max".
        where: The rows that may be picked. By default, all.

    Returns:
        Distinct rows of the pool, in the order in which they were picked.

    Raises:
        ValueError: If the shapes do not match, or the pool has fewer than `n` rows.
    """
    check_samples(pool, target)
    pool, target = lax.stop_gradient((widen(pool), target))
    sorted_target = sort_target(target)

    def score(so_far: Labellings) -> Scores:
        def worsen(worst: Array, one: Array) -> tuple[Array, None]:
            return jnp.maximum(worst, regrets(flat(pool) + one[:, None], sorted_target, reduction)), None

        return -lax.scan(worsen, jnp.full_like(flat(pool)[0], -jnp.inf), so_far)[0].reshape(pool.shape[1:]).max(1)

    def keep_worst(so_far: Labellings, _: Array) -> Labellings:
        return so_far[lax.top_k(regrets(so_far.T, sorted_target, reduction), labellings)[1]]

    return _grow(pool, n, labellings, where, score, keep_worst)
