"""From a fitted model and a criterion to rows of the pool."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ital_jax import parallel, scores, select
from ital_jax._blocks import even_block
from ital_jax.learner._inputs import check_log_probs
from ital_jax.models import Model, Points, Regression, padded_size

Rows = Int[np.ndarray, "rows"]
Criterion = str | Callable[[Array, Array], Array]

_CHUNK = 4096  # the most candidates that a device scores at once
_VALUES = 2**25  # and the most values of their samples
_SHORTLIST = 512  # candidates among which a batch is chosen by their samples

_OVER_SAMPLES: dict[str, Callable[[Array, Array], Array]] = {
    "entropy": lambda pool, target: scores.entropy(pool),
    "bald": lambda pool, target: scores.bald(pool),
    "epig": scores.epig,
    "dial": scores.dial,
}
_JOINTLY: dict[str, Callable[..., Array]] = {
    "bald": lambda key, pool, target, n, where: select.batch_bald(key, pool, n, labellings=1000, where=where),
    "epig": lambda key, pool, target, n, where: select.batch_epig(key, pool, target, n, labellings=16, where=where),
    "dial": lambda key, pool, target, n, where: select.batch_dial(pool, target, n, labellings=8, where=where),
}


def criteria(model: Model | Regression) -> list[str]:
    """The names of the criteria that work with `model`."""
    general = ["coreset", *_OVER_SAMPLES] if isinstance(model, Model) else []
    return list(dict.fromkeys(["random", *general, *getattr(model, "criteria", ()), *getattr(model, "batches", ())]))


def reads_samples(model: Model | Regression, criterion: Criterion) -> bool:
    return callable(criterion) or (criterion in _OVER_SAMPLES and criterion not in getattr(model, "criteria", ()))


def pad(rows: Rows, size: int) -> Rows:
    """`rows`, repeated up to `size`, so that shapes do not change from round to round."""
    return np.resize(rows, size)


@dataclass
class Round:
    """All that one call of `ask` knows. `candidates` are in random order, and there are at most `width` of them."""

    key: PRNGKeyArray
    model: Any
    state: Any
    criterion: Criterion
    pool: Points
    target: Points
    answered: Rows
    candidates: Rows
    width: int

    def pick(self, n: int, joint: bool) -> Rows:
        """The `n` best candidates, best first."""
        if self.criterion == "random":
            return self.candidates[:n]
        if self.state is None:
            return self._spread(n)
        if self.criterion == "coreset":
            return self._coreset(n)
        joint = joint and n > 1
        closed_form, batch = self._offered("criteria"), self._offered("batches")
        if batch and (joint or not closed_form):
            return self._models_batch(batch, self._shortlist(max(_CHUNK, n) if closed_form else self.width), n)
        if joint and not closed_form and isinstance(self.criterion, str) and self.criterion in _JOINTLY:
            return self._batch_by_samples(_JOINTLY[self.criterion], n)
        return self._distinct(n) if joint else self._ranking(n)[:n]

    def scores(self, rows: Rows, width: int, best: int | None = None) -> Float[np.ndarray, "rows"]:
        """The criterion at each of at most `width` rows. With `best`, only that many need be exact."""
        if self.state is None or self.criterion == "coreset":
            return np.full(len(rows), np.nan)
        closed_form, devices = self._offered("criteria"), jax.local_devices()
        order = np.argsort(rows)  # Samples on disk are read in order.

        def source(places: Rows) -> Any:
            points = self.pool[rows[order[places]]]
            return points if closed_form else self.model.samples(self.key, self.state, points)

        target = self.target if closed_form else self._target_samples
        chunk = min(_CHUNK, max(_VALUES * len(self.target) // target.size, 1))
        block = even_block(width, chunk * len(devices))
        score: Callable[..., Array]
        if closed_form:  # Models shard their own.
            score, devices = partial(closed_form, self.state), devices[:1]
        elif callable(self.criterion):  # JAX may not be able to trace it.
            score, devices = partial(_without_padding, self.criterion), devices[:1]
        else:
            score = _OVER_SAMPLES[self.criterion]
        blocks = parallel.stream(score, source, target, size=len(rows), block=block, best=best, devices=devices)
        return np.concatenate(list(blocks), dtype=float)[np.argsort(order)]

    def _offered(self, part: str) -> Callable | None:
        """The model's own form of the criterion, among its `criteria` or its `batches`."""
        return getattr(self.model, part, {}).get(self.criterion) if isinstance(self.criterion, str) else None

    def _ranking(self, best: int | None = None) -> Rows:
        return self.candidates[np.argsort(-self.scores(self.candidates, self.width, best), kind="stable")]

    def _distinct(self, n: int) -> Rows:
        """The best rows alone, with copies of a better row last."""
        ranking = self._ranking()[: 64 * n + _CHUNK]
        first = np.unique(_flatten(self.pool[ranking]), axis=0, return_index=True)[1]
        return ranking[np.argsort(~np.isin(np.arange(len(ranking)), first), kind="stable")[:n]]

    def _models_batch(self, batch: Callable[..., Array], rows: Rows, n: int) -> Rows:
        return rows[np.asarray(batch(self.state, self.pool[rows], self.target, n, self._real(rows)))]

    def _batch_by_samples(self, batch: Callable[..., Array], n: int) -> Rows:
        rows = self._shortlist(max(_SHORTLIST, 2 * n))
        samples = np.asarray(self.model.samples(self.key, self.state, self.pool[rows]))
        key = jax.random.fold_in(self.key, 1)
        return rows[np.asarray(batch(key, samples, np.asarray(self._target_samples), n, self._real(rows)))]

    def _shortlist(self, size: int) -> Rows:
        """The best rows alone are much alike, so half of a shortlist is left to chance."""
        if len(self.candidates) <= size:
            return pad(self.candidates, min(size, self.width))
        best = self._ranking(size // 2)[: size // 2]
        return np.concatenate([best, self.candidates[~np.isin(self.candidates, best)]])[:size]

    def _spread(self, n: int) -> Rows:
        """With no model yet, the rows that best stand for the target."""
        rows = pad(self.candidates, min(self.width, max(4 * _CHUNK, n)))
        pool, target, answered = (_flatten(x) for x in (self.pool[rows], self.target, self.pool[self._answered]))
        return rows[np.asarray(select.cover(pool, target, answered, n, where=self._real(rows)))]

    def _coreset(self, n: int) -> Rows:
        rows = pad(self.candidates, self.width)
        pool, labelled = (self.model.embed(self.state, self.pool[part]) for part in (rows, self._answered))
        return rows[np.asarray(select.coreset(pool, labelled, n, where=self._real(rows)))]

    @property
    def _answered(self) -> Rows:
        return pad(self.answered, padded_size(len(self.answered))) if len(self.answered) else self.answered

    @cached_property
    def _target_samples(self) -> Array:
        samples = self.model.samples(self.key, self.state, self.target)
        check_log_probs(samples, len(self.target))
        return samples

    def _real(self, padded: Rows) -> np.ndarray:
        return np.arange(len(padded)) < len(self.candidates)


def _without_padding(criterion: Callable[[Array, Array], Array], pool: Array, target: Array) -> Array:
    """A user's criterion is not shown the last columns if they are all `-inf`, as those kept for new classes are."""
    possible = np.maximum(np.asarray(pool).max((0, 1)), np.asarray(target).max((0, 1))) != -np.inf
    classes = max(len(np.trim_zeros(possible, "b")), 2)
    return criterion(pool[..., :classes], target[..., :classes])


def _flatten(x: Points) -> Points:
    return x.reshape(len(x), np.prod(x.shape[1:]))
