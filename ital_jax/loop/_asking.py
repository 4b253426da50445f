"""From a state to the rows to label next."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ital_jax import select
from ital_jax._checks import check_count
from ital_jax._compile import jit
from ital_jax._eager import cond, is_traced, namespace, take_rows
from ital_jax.criteria import Round
from ital_jax.loop._scoring import Candidates, score_candidates
from ital_jax.loop._state import State, check_rows
from ital_jax.models import Points, Posterior, padded_size

# A candidate is worth at least this share of the best row. On the CIFAR-10 stand-in (seeds 100 to 102), 63% of DIAL's
# picks were relevant at 0.5, 77% at 0.7 and 84% at 0.85.
_WORTH = 0.8
_SPREAD_CANDIDATES = 16_384  # The picks before the first fit are made among at most this many rows.


def ask(state: State, n: int = 1) -> Int[Array, "n"]:
    """The `n` rows to label next, best first.

    Until the answers are enough for the criterion, the rows are those that best stand for the target.

    Args:
        state: The run so far.
        n: How many rows to pick.

    Returns:
        Rows that have no answer.

    Raises:
        ValueError: If fewer than `n` rows are free. A traced state cannot be checked for that.
    """
    check_count("n", n, 1, len(state.free) if is_traced(state.free) else int(np.count_nonzero(state.free)))
    candidates = _draw_candidates(state, n)
    if state.plan.criterion.is_random:
        return candidates.rows[:n]
    return cond(state.is_ready, lambda: _pick(state, candidates, n), lambda: _spread(state, candidates, n))


def score(state: State, rows: Int[ArrayLike, "rows"]) -> Float[Array, "rows"]:
    """The criterion's value for each of these rows if it were the only pick. It is NaN where there is no score.

    Args:
        state: The run so far.
        rows: Rows of the pool.

    Returns:
        One value for each row.

    Raises:
        ValueError: If a row is not in the pool.
    """
    rows = check_rows(rows, len(state.free))
    xp, count = namespace(state, rows), np.shape(rows)[0]
    nothing = xp.full(count, np.nan, np.float32)
    if state.plan.criterion.score is None or not count:
        return nothing
    padded = Candidates(xp.resize(xp.asarray(rows), padded_size(count)), np.arange(padded_size(count)) < count)
    return cond(state.is_ready, lambda: score_candidates(state, _round(state, 1), padded)[:count], lambda: nothing)


@jit("size", stored=True)
def _randomness(key: PRNGKeyArray, count: ArrayLike, size: int) -> tuple[PRNGKeyArray, Float[Array, "size"]]:
    """A round's key, and a uniform number for each row. Both depend on the seed and the number of answers alone."""
    round_key, order_key = jax.random.split(jax.random.fold_in(key, count))
    return round_key, jax.random.uniform(order_key, (size,), np.float32)


def _draw_candidates(state: State, n: int) -> Candidates:
    """Random rows among those that may be picked, in random order."""
    size, allowed = len(state.free), _allowed(state, n)
    uniform = _randomness(state.key, state.count, padded_size(size))[1]
    xp = namespace(uniform, allowed)
    draws, count = xp.where(allowed, xp.asarray(uniform)[:size], np.inf), max(state.plan.candidates, n)
    rows = xp.arange(size, dtype=np.int32)
    if xp is np and count < size:  # Sorting a million rows would take longer than the rest of a round.
        rows = rows[draws <= np.partition(draws, count)[count]]
    rows = rows[xp.argsort(draws[rows], stable=True)[:count]]
    return Candidates(rows, xp.asarray(allowed)[rows])


def _allowed(state: State, n: int) -> Any:
    """The free rows that the model finds nearly as worth asking as the best, or else its `n` best."""
    if state.fitted is None or state.plan.criterion.is_random:
        return state.free
    worth = state.model.worth_asking(state.fitted, state.pool)
    if worth is None:
        return state.free
    xp = namespace(state.free, worth)
    worth = xp.where(state.free, xp.asarray(worth), -1)
    return state.free & (worth >= xp.minimum(_WORTH * worth.max(), xp.sort(worth)[-n]))


def _round(state: State, n: int) -> Round:
    """What the criterion may see when it picks `n` rows."""
    key, criterion = _randomness(state.key, state.count, padded_size(len(state.free)))[0], state.plan.criterion
    round = Round(key, Posterior(state.model, state.fitted), state.target, state.answers, batch=n)
    if not criterion.reads_samples:
        return round
    samples = round.samples(state.target)
    if criterion.allows_padding or not state.plan.likelihood.codes:
        return replace(round, target_samples=samples)
    # The model's last columns may be padding. One that it gives a chance is kept, even if no label has had it yet.
    possible: Any = [] if is_traced(samples) else np.flatnonzero(np.asarray(samples).max((0, 1)) > -np.inf)
    columns = int(max(state.plan.likelihood.outputs, 2, max(possible, default=0) + 1))
    return replace(round, target_samples=samples[..., :columns], columns=columns)


def _pick(state: State, candidates: Candidates, n: int) -> Int[Array, "n"]:
    """The criterion's batch: by its joint form where that is wanted, and otherwise the best rows by their scores."""
    criterion, round, together = state.plan.criterion, _round(state, n), state.plan.joint and n > 1
    if (joint := criterion.joint) and (together or criterion.score is None):
        size = max(criterion.shortlist or 0, 2 * n)
        if criterion.score and criterion.shortlist and size < len(candidates.rows):
            candidates = _shortlist(state, round, candidates, size)
        return _copies_last(state, candidates, n, lambda points, where: joint(round, points, where))
    if not together:
        values = score_candidates(state, round, candidates, best=n)
        return take_rows(candidates.rows, _ranking(values, candidates.where, n))
    # Copies of one point share a score, so many more than `n` rows are ranked, and the first distinct ones are taken.
    values = score_candidates(state, round, candidates)
    ranked = take_rows(candidates, _ranking(values, candidates.where, 64 * n + 4096))
    return _copies_last(state, ranked, n, lambda _, where: namespace(where).argsort(~where, stable=True)[:n])


def _ranking(values: Any, where: Any, count: int) -> Any:
    """The places of the `count` best values in `where`. The earlier place wins a tie."""
    xp, lowest = namespace(values, where), np.finfo(np.float32).min
    values = xp.where(where, xp.where(values > lowest, values, lowest), -np.inf)  # Even NaN beats a row outside.
    return values.argmax()[None] if count == 1 else xp.argsort(-values, stable=True)[:count]


def _shortlist(state: State, round: Round, candidates: Candidates, size: int) -> Candidates:
    """The best rows alone are much alike, so half of a shortlist is left to chance."""
    best = _ranking(score_candidates(state, round, candidates, best=size // 2), candidates.where, size // 2)
    xp = namespace(best)
    others = xp.argsort(xp.isin(np.arange(len(candidates.rows)), best), stable=True)[: size - len(best)]
    return take_rows(candidates, xp.concatenate([best, others]))


def _copies_last(state: State, candidates: Candidates, n: int, choose: Callable[[Points, Any], Any]) -> Any:
    """The rows that `choose(points, where)` picks, with a copy of a pick only once the distinct points run out."""
    points = take_rows(state.pool, candidates.rows)
    picks = select.copies_last(
        lambda where: choose(points, where), state.model.coordinates(points), n, candidates.where
    )
    return take_rows(candidates.rows, picks)


def _spread(state: State, candidates: Candidates, n: int) -> Int[Array, "n"]:
    """With no model yet, the rows that best stand for the target."""
    coordinates, answers = state.model.coordinates, state.answers
    xp = namespace(state)
    answered = xp.where(answers.where[:, None], coordinates(answers.x), np.float32(1e6))  # Padding is far from all.

    def cover(points: Points, where: Any) -> Array:
        return select.cover(coordinates(points), coordinates(state.target), answered, n, where=where)

    return _copies_last(state, candidates.first(max(_SPREAD_CANDIDATES, n)), n, cover)
