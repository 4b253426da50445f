"""From a fitted model and a criterion to rows of the pool."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from ital_jax import scores, select
from ital_jax._blocks import even_block
from ital_jax.learner._inputs import check_log_probs
from ital_jax.models import Model, Points, Regression, padded_size

Rows = Int[np.ndarray, "rows"]
Criterion = str | Callable[[Array, Array], Array]

_CHUNK = 4096  # candidates whose samples are held at once
_SHORTLIST = 512  # candidates among which a batch is chosen by their samples

_OVER_SAMPLES: dict[str, Callable[[Array, Array], Array]] = {
    "entropy": lambda pool, target: scores.entropy(pool),
    "bald": lambda pool, target: scores.bald(pool),
    "epig": scores.epig,
    "dial": scores.dial,
}
_JOINTLY: dict[str | None, Callable[..., Array]] = {
    "bald": lambda key, pool, target, n, where: select.batch_bald(key, pool, n, labellings=1000, where=where),
    "epig": lambda key, pool, target, n, where: select.batch_epig(key, pool, target, n, labellings=16, where=where),
    "dial": lambda key, pool, target, n, where: select.batch_dial(pool, target, n, labellings=8, where=where),
}


def criteria(model: Model | Regression) -> list[str]:
    """The names of the criteria that work with `model`."""
    general = ["coreset", *_OVER_SAMPLES] if isinstance(model, Model) else []
    return list(dict.fromkeys(["random", *general, *getattr(model, "criteria", ()), *getattr(model, "batches", ())]))


def pad(rows: Rows, size: int) -> Rows:
    """`rows`, repeated up to `size`, so that shapes do not change from round to round."""
    return np.resize(rows, size)


@dataclass
class Round:
    """All that one call of `ask` knows. `candidates` are in random order, and there are at most `width` of them."""

    key: PRNGKeyArray
    model: Any
    state: Any
    pool: Points
    target: Points
    answered: Rows
    candidates: Rows
    width: int

    def pick(self, criterion: Criterion, n: int, joint: bool) -> Rows:
        """The `n` best candidates, best first."""
        if criterion == "random":
            return self.candidates[:n]
        if self.state is None:
            return self._spread(n)
        if criterion == "coreset":
            return self._coreset(n)
        name = criterion if isinstance(criterion, str) else None
        closed_form, batch = (getattr(self.model, part, {}).get(name) for part in ("criteria", "batches"))
        joint = joint and n > 1
        if batch and (joint or not closed_form):
            rows = self._shortlist(criterion, max(_CHUNK, n)) if closed_form else pad(self.candidates, self.width)
            return rows[np.asarray(batch(self.state, self.pool[rows], self.target, n, self._real(rows)))]
        if joint and name in _JOINTLY and not closed_form:
            rows = self._shortlist(criterion, max(_SHORTLIST, 2 * n))
            samples = self.model.samples(self.key, self.state, self.pool[rows])
            key = jax.random.fold_in(self.key, 1)
            return rows[np.asarray(_JOINTLY[name](key, samples, self._target_samples, n, self._real(rows)))]
        if not joint:
            return self._top(criterion, n)
        ranking = self._top(criterion, len(self.candidates))[: 64 * n + _CHUNK]
        first = np.unique(_flatten(self.pool[ranking]), axis=0, return_index=True)[1]
        return ranking[np.argsort(~np.isin(np.arange(len(ranking)), first), kind="stable")[:n]]  # Copies go last.

    def scores(self, criterion: Criterion, rows: Rows) -> np.ndarray:
        if self.state is None or criterion == "coreset":
            return np.full(len(rows), np.nan)
        size = min(padded_size(len(rows)), _CHUNK)
        parts = (rows[start : start + size] for start in range(0, len(rows), size))
        return np.concatenate(
            [self._best(criterion, pad(part, size), len(part), size)[1] for part in parts], dtype=float
        )

    def _top(self, criterion: Criterion, n: int) -> Rows:
        ranked = [self._best(criterion, rows, count, n) for rows, count in self._chunks()]
        rows, values = (np.concatenate(part) for part in zip(*ranked, strict=True))
        return rows[np.argsort(-values, kind="stable")[:n]]

    def _shortlist(self, criterion: Criterion, size: int) -> Rows:
        """The best rows alone are much alike, so half of a shortlist is left to chance."""
        if len(self.candidates) <= size:
            return pad(self.candidates, min(size, self.width))
        best = self._top(criterion, len(self.candidates))[: size // 2]
        return np.concatenate([best, self.candidates[~np.isin(self.candidates, best)]])[:size]

    def _chunks(self) -> Iterator[tuple[Rows, int]]:
        size = even_block(self.width, _CHUNK)
        for start in range(0, len(self.candidates), size):
            rows = self.candidates[start : start + size]
            yield pad(rows, size), len(rows)

    @property
    def _answered(self) -> Rows:
        return pad(self.answered, padded_size(len(self.answered))) if len(self.answered) else self.answered

    @cached_property
    def _target_samples(self) -> Array:
        samples = self.model.samples(self.key, self.state, self.target)
        check_log_probs(samples, len(self.target))
        return samples

    def _best(self, criterion: Criterion, rows: Rows, count: int, n: int) -> tuple[Rows, np.ndarray]:
        """Rows and their scores, among them the `n` best of the first `count`."""
        closed_forms = getattr(self.model, "criteria", {})
        if isinstance(criterion, str) and criterion in closed_forms:
            values = closed_forms[criterion](self.state, self.pool[rows], self.target)
        else:
            target, samples = self._target_samples, self.model.samples(self.key, self.state, self.pool[rows])
            if criterion == "dial" and n < count:
                best = np.asarray(select.top_dial(samples, target, n, where=np.arange(len(rows)) < count))
                rows, samples = rows[best], jnp.asarray(np.asarray(samples)[:, best])
            values = (_OVER_SAMPLES[criterion] if isinstance(criterion, str) else criterion)(samples, target)
        values = np.asarray(values)
        if values.shape != rows.shape or np.isnan(values).any():
            raise ValueError(f"a criterion must give {len(rows)} scores and no NaN; got the shape {values.shape}")
        return rows[:count], values[:count]

    def _spread(self, n: int) -> Rows:
        """With no model yet, the rows that best stand for the target."""
        rows = pad(self.candidates, min(self.width, max(4 * _CHUNK, n)))
        answered = self.pool[self._answered]
        pool, target, answered = (_flatten(x) for x in (self.pool[rows], self.target, answered))
        return rows[np.asarray(select.cover(pool, target, answered, n, where=self._real(rows)))]

    def _coreset(self, n: int) -> Rows:
        rows = pad(self.candidates, self.width)
        pool, labelled = (self.model.embed(self.state, self.pool[part]) for part in (rows, self._answered))
        return rows[np.asarray(select.coreset(pool, labelled, n, where=self._real(rows)))]

    def _real(self, padded: Rows) -> np.ndarray:
        return np.arange(len(padded)) < len(self.candidates)


def _flatten(x: Points) -> Points:
    return x.reshape(len(x), np.prod(x.shape[1:]))
