"""From a state to the rows to label next."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from ital_jax import parallel, select
from ital_jax._blocks import even_block
from ital_jax._checks import check_count
from ital_jax._compile import jit
from ital_jax._eager import cond, count_rows, is_traced, namespace, take_rows
from ital_jax.criteria import Round
from ital_jax.loop._state import State
from ital_jax.models import Points, Posterior, padded_size

_BLOCK = 4096  # the most candidates that a device scores at once
_VALUES = 2**25  # and the most values of their samples


class Candidates(NamedTuple):
    """Rows of the pool. Those outside `where` only fill the array up, so that its shape stays the same."""

    rows: Int[Any, "candidates"]
    where: Bool[Any, "candidates"]

    def first(self, count: int) -> "Candidates":
        return take_rows(self, slice(count))


def ask(state: State, n: int = 1) -> Int[Array, "n"]:
    """The `n` rows to label next, best first. At least `n` rows must be free.

    Until the answers are enough for the criterion, the rows are those that best stand for the target.
    """
    check_count("n", n, 1, len(state.free))
    candidates = _draw_candidates(state, n)
    if state.plan.criterion.is_random:
        return candidates.rows[:n]
    return cond(state.is_ready, lambda: _pick(state, candidates, n), lambda: _spread(state, candidates, n))


def score(state: State, rows: Int[ArrayLike, "rows"]) -> Float[Array, "rows"]:
    """The criterion's value for each of these rows if it were the only pick. It is NaN where there is no score."""
    xp, count = namespace(state, rows), np.shape(rows)[0]
    nothing = xp.full(count, np.nan, np.float32)
    if state.plan.criterion.score is None or not count:
        return nothing
    padded = Candidates(xp.resize(xp.asarray(rows), padded_size(count)), np.arange(padded_size(count)) < count)
    return cond(state.is_ready, lambda: _scores(state, _round(state, 1), padded)[:count], lambda: nothing)


@jit("size")
def _randomness(key: PRNGKeyArray, count: ArrayLike, size: int) -> tuple[PRNGKeyArray, Float[Array, "size"]]:
    """A round's key, and a uniform number for each row. Both depend on the seed and the number of answers alone."""
    round_key, order_key = jax.random.split(jax.random.fold_in(key, count))
    return round_key, jax.random.uniform(order_key, (size,), np.float32)


def _draw_candidates(state: State, n: int) -> Candidates:
    """Random free rows, in random order."""
    size, allowed = len(state.free), state.free
    order = _randomness(state.key, state.count, padded_size(size))[1]
    worth = (
        None
        if state.fitted is None or state.plan.criterion.is_random
        else state.model.worth_asking(state.fitted, state.pool)
    )
    xp = namespace(order, allowed, worth)
    if worth is not None:
        worth = xp.where(allowed, xp.asarray(worth), -1)
        allowed = allowed & (worth >= xp.minimum(worth.max() / 2, xp.sort(worth)[-n]))
    rows = xp.argsort(xp.where(allowed, xp.asarray(order)[:size], 2), stable=True)[: max(state.plan.candidates, n)]
    return Candidates(rows.astype(np.int32), xp.asarray(allowed)[rows])


def _round(state: State, n: int) -> Round:
    key, criterion = _randomness(state.key, state.count, padded_size(len(state.free)))[0], state.plan.criterion
    round = Round(key, Posterior(state.model, state.fitted), state.target, state.answers, batch=n)
    if not criterion.reads_samples:
        return round
    samples, columns = round.samples(state.target), None
    if state.plan.likelihood.codes and not criterion.allows_padding:
        possible = [] if is_traced(samples) else np.flatnonzero(np.asarray(samples).max((0, 1)) > -np.inf)
        columns = int(max(state.plan.likelihood.outputs, 2, max(possible, default=0) + 1))
    return replace(round, target_samples=samples if columns is None else samples[..., :columns], columns=columns)


def _pick(state: State, candidates: Candidates, n: int) -> Int[Array, "n"]:
    criterion, round, joint = state.plan.criterion, _round(state, n), state.plan.joint and n > 1
    if criterion.joint and (joint or criterion.score is None):
        size = max(criterion.shortlist or 0, 2 * n)
        if criterion.score and criterion.shortlist and size < len(candidates.rows):
            candidates = _shortlist(state, round, candidates, size)
        return _distinct(state, candidates, n, lambda points, where: criterion.joint(round, points, where))  # type: ignore[misc]
    values = _scores(state, round, candidates, best=None if joint else n)
    ranked = take_rows(candidates, _ranking(values, candidates.where, 64 * n + _BLOCK if joint else n))
    if not joint:
        return ranked.rows
    return _distinct(state, ranked, n, lambda _, where: namespace(where).argsort(~where, stable=True)[:n])


def _ranking(values: Any, where: Any, count: int) -> Any:
    """The places of the `count` best values in `where`. The earlier place wins a tie."""
    xp = namespace(values, where)
    values = xp.where(where, xp.maximum(xp.where(values == values, values, -np.inf), np.float32(-3e38)), -np.inf)
    return values.argmax()[None] if count == 1 else xp.argsort(-values, stable=True)[:count]


def _shortlist(state: State, round: Round, candidates: Candidates, size: int) -> Candidates:
    """The best rows alone are much alike, so half of a shortlist is left to chance."""
    best = _ranking(_scores(state, round, candidates, best=size // 2), candidates.where, size // 2)
    xp = namespace(best)
    others = xp.argsort(xp.isin(np.arange(len(candidates.rows)), best), stable=True)[: size - len(best)]
    return take_rows(candidates, xp.concatenate([best, others]))


def _distinct(state: State, candidates: Candidates, n: int, choose: Callable[[Points, Any], Any]) -> Any:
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

    return _distinct(state, candidates.first(max(4 * _BLOCK, n)), n, cover)


def _scores(state: State, round: Round, candidates: Candidates, best: int | None = None) -> Float[Any, "candidates"]:
    """The criterion at each candidate, a block at a time. With `best`, only that many need be exact."""
    criterion, count, xp = state.plan.criterion, len(candidates.rows), namespace(round, candidates)
    per_point = 1 if round.target_samples is None else round.target_samples.size // count_rows(state.target)
    size = even_block(count, min(_BLOCK, max(_VALUES // per_point, 1)) * jax.local_device_count())
    order = xp.argsort(candidates.rows) if size < count else np.arange(count)  # Samples on disk are read in order.
    places = np.arange(-(-count // size) * size).reshape(-1, size)
    blocks = take_rows(candidates, xp.asarray(order)[places % count])
    blocks = blocks._replace(where=blocks.where & (places < count))

    def one(block: Candidates) -> Any:
        points = take_rows(state.pool, block.rows)
        if best and criterion.leading and jax.local_device_count() == 1:
            return criterion.leading(round, points, best, block.where)
        return _on_all_devices(criterion.score, round, points)  # type: ignore[arg-type]

    if xp is np:
        values = np.stack([_checked(one(block), block) for block in map(Candidates, *blocks)])
    else:
        values = lax.map(one, blocks) if len(places) > 1 else one(take_rows(blocks, 0))
    return values.reshape(-1)[xp.argsort(order)].astype(np.float32)


def _on_all_devices(score: Callable[[Round, Points], Array], round: Round, points: Points) -> Any:
    if jax.local_device_count() > 1 and round.posterior.model.traceable and not is_traced(round, points):
        try:
            return parallel.shard(score, 1, axis=0)(round, points)
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
            pass  # The criterion is not written in JAX.
    return score(round, points)


def _checked(values: Any, block: Candidates) -> np.ndarray:
    values = np.asarray(values)
    if values.shape != block.rows.shape or np.isnan(values[block.where]).any():
        found = "NaN" if values.shape == block.rows.shape else f"the shape {values.shape}"
        raise ValueError(f"a criterion must give {len(block.rows)} scores and no NaN; got {found}")
    return values
