"""`check_model`: a test of a model against all that the loop assumes of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike, PRNGKeyArray, Shaped

from ital_jax._checks import check_name
from ital_jax._eager import count_rows, take_rows
from ital_jax.models._answers import Answers, Points
from ital_jax.models._base import Given, Model, Setting
from ital_jax.models._checking import check_samples
from ital_jax.models._choice import resolve

_ANSWERS, _PROBES = 24, 11


def check_model(
    model: Any,
    pool: Any = None,
    labels: Shaped[ArrayLike, "pool"] | None = None,
    *,
    task: str | None = None,
    tolerance: float = 0.01,
) -> None:
    """Fit a model a few times to a small problem, and check that it behaves as `Learner` and `loop.run` assume.

    The checks are of shapes and normalisation; that one key gives the same models for any points; that a fit depends
    on the key and the answers alone; that `refit` equals `fit`, also when a class comes late; and that irrelevant
    answers are coped with. A `traceable` model must also ignore padding, and give the same results under `jit`.

    Args:
        model: Whatever `resolve` takes.
        pool: Points that the model can read. By default, 60 rows of 4 numbers in 3 classes.
        labels: A class or a number for each row of `pool`. About 24 are used.
        task: "classification" or "regression". By default, the model's first.
        tolerance: How far results that should be equal may differ, as a share of the largest.

    Raises:
        ValueError: At the first check that fails. It names the cause.

    Examples:
        >>> from sklearn.linear_model import LogisticRegression
        >>> check_model(LogisticRegression())
    """
    model = resolve(model)
    task = task or model.tasks[0]
    check_name("task for this check", task, [name for name in model.tasks if name in ("classification", "regression")])
    if pool is None and labels is None:
        random, classes = np.random.default_rng(0), np.arange(60) % 3
        pool = (random.normal(size=(60, 4)) + 2 * np.eye(4)[classes]).astype(np.float32)
        labels = pool[:, 0] + random.normal(size=60) / 4 if task == "regression" else classes
    pool = np.array(pool) if isinstance(pool, list) else pool
    if pool is None or labels is None or np.shape(labels) != (count_rows(pool),):
        raise ValueError("check_model needs a pool and one label for each of its rows, or neither")
    y = np.asarray(labels, float) if task == "regression" else np.unique(labels, return_inverse=True)[1].astype("i4")
    if len(np.unique(y)) < 2:
        raise ValueError("check_model needs two or more different labels")
    if model.takes_given:
        is_numeric = isinstance(pool, np.ndarray) and pool.dtype.kind in "biuf"
        pool = Given(pool, pool if is_numeric else np.arange(len(y), dtype=np.float32)[:, None])
    probes = take_rows(pool, np.random.default_rng(1).permutation(len(y))[:_PROBES])
    with _checking("prepare must return the pool and the target, row for row"):
        model = model.for_setting(Setting(task))
        prepared = model.prepare(pool, probes)
        _require((count_rows(prepared.pool), count_rows(prepared.target)) == (len(y), count_rows(probes)))
    trial = _Trial(resolve(prepared.model or model), prepared.pool, prepared.target, y, tolerance, jax.random.key(0))
    trial.check_outputs()
    with _checking("the encode that prepare returns must give points that the model can read"):
        replace(trial, probes=prepared.encode(probes)).check_prediction(trial.state)
    trial.check_fits()
    if trial.model.traceable:
        trial.check_tracing()


@contextmanager
def _checking(rule: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ValueError(f"{rule}: {error}") from error


def _require(holds: Any, found: str = "it does not") -> None:
    if not holds:
        raise ValueError(found)


@dataclass(frozen=True)
class _Trial:
    """A prepared model with its problem. `probes` are the points at which fits are compared."""

    model: Model
    pool: Points
    probes: Points
    y: np.ndarray
    tolerance: float
    key: PRNGKeyArray

    @property
    def classes(self) -> int:
        """How many there are, or 0 if labels are numbers."""
        return int(self.y.max()) + 1 if self.y.dtype.kind == "i" else 0

    @property
    def has_samples(self) -> bool:
        return type(self.model).samples is not Model.samples

    @cached_property
    def rows(self) -> np.ndarray:
        """The rows to answer. Every class has some, and of three or more classes the last comes after all others."""
        order = np.random.default_rng(0).permutation(len(self.y))
        if not self.classes:
            return order[:_ANSWERS]
        each = max(_ANSWERS // self.classes, 2)
        rows = order[np.sort(np.concatenate([np.flatnonzero(self.y[order] == c)[:each] for c in range(self.classes)]))]
        return rows[np.argsort(self.y[rows] == max(self.classes - 1, 2), stable=True)]

    @cached_property
    def state(self) -> Any:
        return self.fit(self.answers())

    @cached_property
    def expected(self) -> list[np.ndarray]:
        return [np.array(part) for part in self.results(self.model, self.state)]

    def answers(self, count: int | None = None, irrelevant: slice | np.ndarray = slice(0)) -> Answers:
        """The first `count` answers, as the loop would pass them."""
        y = self.y[self.rows[:count]]
        outputs = int(y.max()) + 1 if self.classes else 1
        y[irrelevant] = -1 if self.classes else np.nan
        answers = Answers(take_rows(self.pool, self.rows[:count]), y, None, outputs)
        return answers.padded() if self.model.traceable else answers

    def fit(self, answers: Answers) -> Any:
        return self.model.fit(self.key, answers)

    def predict(self, model: Model, state: Any) -> Any:
        return model.log_probs(state, self.probes) if self.classes else model.mean(state, self.probes)

    def results(self, model: Model, state: Any) -> list:
        """The prediction, and the samples if there are any."""
        samples = [model.samples(self.key, state, self.probes)] if self.has_samples else []
        return [self.predict(model, state), *samples]

    def compare(self, found: list, expected: list | None = None) -> None:
        for pair in zip(found, expected or self.expected, strict=False):
            ours, theirs = (np.exp(np.asarray(part)[..., : self.classes]) if self.classes else part for part in pair)
            _require(ours.shape == theirs.shape, f"the shape {theirs.shape} became {ours.shape}")
            gap = np.abs(ours - theirs).max()
            _require(gap <= self.tolerance * np.abs(theirs).max(), f"the results differ by {gap:.2g}")

    def check_prediction(self, state: Any) -> None:
        found, count = np.asarray(self.predict(self.model, state)), count_rows(self.probes)
        if self.classes:
            is_shaped = found.ndim == 2 and len(found) == count and found.shape[1] >= self.classes
            _require(is_shaped, f"log_probs must be shaped [{count}, classes >= {self.classes}], got {found.shape}")
            _require(np.allclose(np.exp(found).sum(1), 1, atol=0.02), "the exponentials of log_probs must sum to 1")
        else:
            _require(found.shape == (count,), f"mean must be shaped [{count}], got {found.shape}")
            _require(np.isfinite(found).all(), "mean must be finite")

    def check_outputs(self) -> None:
        model, count = self.model, count_rows(self.probes)
        with _checking("fit must take a key and answers"):
            state = self.state
        if self.has_samples:
            with _checking("one key must give the same valid samples for any points"):
                check_samples(lambda x: model.samples(self.key, state, x), self.probes, self.classes)
                few = model.samples(self.key, state, take_rows(self.probes, np.arange(count // 2)))
                self.compare([few], [np.asarray(model.samples(self.key, state, self.probes))[:, : count // 2]])
        with _checking("the prediction must be valid"):
            self.check_prediction(state)
        with _checking("embed must give a row of finite numbers for each point"):
            found = np.asarray(model.embed(state, self.probes))
            _require(found.ndim == 2 and len(found) == count and np.isfinite(found).all())
        for name, criterion in model.criteria.items():
            with _checking(f"the criterion {name!r} must give one score for each point, and no NaN"):
                found = np.asarray(criterion(state, self.probes, self.probes))
                _require(found.shape == (count,) and not np.isnan(found).any())

    def check_fits(self) -> None:
        model, expected = self.model, self.expected
        is_early = self.y[self.rows] < max(self.classes - 1, 2) if self.classes else np.ones(len(self.rows), bool)
        with _checking("a fit must depend on the key and the answers alone, and its state must not change later"):
            almost = self.fit(self.answers(len(self.rows) - 1))
            self.compare(self.results(model, self.state), expected)
            self.compare(self.results(model, self.fit(self.answers())))
        with _checking("refit must equal fit"):
            self.compare(self.results(model, model.refit(self.key, self.answers(), almost)))
        if not is_early.all():
            with _checking("refit must equal fit when a class comes late"):
                early = self.fit(self.answers(is_early.sum()))
                self.compare(self.results(model, model.refit(self.key, self.answers(), early)))
        with _checking("irrelevant answers must be coped with, as answers.relevant() does"):
            repeats = np.setdiff1d(np.arange(len(self.rows)), np.unique(self.y[self.rows], return_index=True)[1])
            self.check_prediction(self.fit(self.answers(irrelevant=repeats[::4] if self.classes else slice(0, 3))))
        with _checking("the model must be a pytree of its arrays"):
            self.compare(self.results(jax.tree.map(lambda leaf: leaf, model), self.state))

    def check_tracing(self) -> None:
        answers = self.answers()
        with _checking("a traceable model must ignore the padding, which answers.where marks"):
            longer = answers.padded(2 * len(answers.y))
            rows = np.resize(self.rows, len(longer.y))
            self.compare(self.results(self.model, self.fit(replace(longer, x=take_rows(self.pool, rows))))[:1])

        def fit(model: Model, answers: Answers) -> list:
            return self.results(model, model.refit(self.key, answers, model.fit(self.key, answers.first(4))))

        with _checking("a traceable model must work under jit, and it and its state must be pytrees of arrays"):
            jax.eval_shape(lambda state: state, self.state)
            self.compare(jax.jit(fit)(self.model, answers))
