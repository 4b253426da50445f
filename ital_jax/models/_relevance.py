"""Relevance as a wrapper: any model, but with picks among the rows that are likely to be relevant."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from ital_jax._eager import count_rows, namespace, take_rows
from ital_jax.gp import manifold
from ital_jax.models._answers import Answers, Points
from ital_jax.models._base import Given, Model, Prepared, Setting
from ital_jax.models._geometry import build_geometry, describe_images

_WITNESSES = 128
_WIDE_TARGET = 100


class Placed(NamedTuple):
    """Points as the inner model has encoded them, and their places in the pool's geometry."""

    inner: Points
    places: manifold.Places


class Fit(NamedTuple):
    inner: Any
    relevance: manifold.Relevance


class Witnesses(NamedTuple):
    """A fixed number of the target's points, of which those in `where` are not padding."""

    places: manifold.Places
    where: Any


def witnesses(target: manifold.Places, has_target: bool) -> Witnesses:
    """Some of the target's points, to speak for their neighbourhoods. Without a real target, all are padding."""
    rows = np.random.default_rng(0).permutation(count_rows(target))
    return Witnesses(take_rows(target, np.resize(rows, _WITNESSES)), np.arange(_WITNESSES) < len(rows) * has_target)


def stand_ins(pool: manifold.Places, most: int, random: np.random.Generator) -> Int[np.ndarray, "rows"]:
    """Rows of the pool to stand in for the target. They are drawn more often where they are likely to be relevant."""
    odds = np.asarray(pool.prior_relevance, float) ** 2
    return random.choice(len(odds), min(most, len(odds)), False, odds / odds.sum())


def learn_relevance(
    kernel: manifold.Nodes, target: Witnesses, places: manifold.Places, answers: Answers
) -> manifold.Relevance:
    """The relevance after these padded answers. Of very many, the irrelevant ones and the first of the others count."""
    xp = namespace(target, answers)
    rows = xp.argsort(~answers.where * 2 + answers.labelled, stable=True)[: manifold.EXACT]
    told = take_rows((places, answers.labelled, answers.where, np.zeros(len(answers.y), bool)), rows)
    known = target.places, target.where, target.where, target.where
    return manifold.fit_relevance(kernel, *jax.tree.map(lambda *parts: xp.concatenate(parts), told, known))


@dataclass(frozen=True)
class WithRelevance(Model):
    """`model`, beside a model of which rows are relevant, which learns from the target and from irrelevant answers.

    Whatever the criterion, only rows that are nearly as likely to be relevant as the likeliest are candidates.
    Such rows also fill a small target up to 100 points. Networks and the thesis's GP get this wrapper by default.

    Attributes:
        model: Whatever `models.resolve` takes.
        nodes: The most rows in the graph on which the target's density is measured.

    Examples:
        >>> from ital_jax import Learner, datasets, models
        >>> task = datasets.task("digits")
        >>> from sklearn.linear_model import LogisticRegression
        >>> learner = Learner(task.pool[:, :, 4, 0], model=models.WithRelevance(LogisticRegression()))
    """

    model: Any
    nodes: int = 4096
    setting: Setting = Setting()
    kernel: Any = None  # The graph's, from `prepare`.
    target: Any = None  # Likewise, its `Witnesses`.

    arrays = ("model", "kernel", "target")

    def __post_init__(self) -> None:
        from ital_jax.models._choice import resolve

        inner = resolve(self.model)
        vars(self).update(
            model=inner,
            tasks=inner.tasks,
            criterion=inner.criterion,
            candidates=inner.candidates,
            most_answers=inner.most_answers,
            fewest_labels=inner.fewest_labels,
            keeps_numbers=inner.keeps_numbers,
            starts_cold=inner.starts_cold,
            takes_given=inner.takes_given,
            traceable=inner.traceable,
        )

    @property
    def criteria(self) -> Mapping[str, Callable[..., Array]]:
        return {name: partial(_on_inner, function) for name, function in self.model.criteria.items()}

    @property
    def batches(self) -> Mapping[str, Callable[..., Array]]:
        return {name: partial(_on_inner, function) for name, function in self.model.batches.items()}

    def for_setting(self, setting: Setting) -> Model:
        return replace(self, model=self.model.for_setting(setting), setting=setting)

    def prepare(self, pool: Points, target: Points) -> Prepared:
        inner = Prepared(*self.model.prepare(pool, target)).as_pytree()
        model = inner.model or self.model
        describe = None if model.has_features else describe_images(_numbers(pool))
        pool, target = _features(describe, pool, inner.pool), _features(describe, target, inner.target)
        geometry = build_geometry(pool, target, self.nodes, self.setting)
        pool, target = Placed(inner.pool, geometry(pool)), Placed(inner.target, geometry(target))
        model = replace(
            self, model=model, kernel=geometry.kernel, target=witnesses(target.places, self.setting.has_target)
        )
        return Prepared(pool, target, jax.tree_util.Partial(_place, inner.encode, describe, geometry), model)

    def widen_target(self, pool: Placed, target: Placed) -> Placed:
        """With only a few points of the target, criteria would learn those points and nothing else."""
        if self.takes_given or count_rows(target) >= _WIDE_TARGET:
            return target
        rows = stand_ins(pool.places, _WIDE_TARGET - count_rows(target), np.random.default_rng(0))
        return jax.tree.map(lambda *parts: namespace(parts).concatenate(parts), target, take_rows(pool, rows))

    def fit(self, key: PRNGKeyArray, answers: Answers) -> Fit:
        return Fit(self.model.fit(key, replace(answers, x=answers.x.inner)), self._relevance(answers))

    def refit(self, key: PRNGKeyArray, answers: Answers, state: Fit) -> Fit:
        return Fit(self.model.refit(key, replace(answers, x=answers.x.inner), state.inner), self._relevance(answers))

    def samples(self, key: PRNGKeyArray, state: Fit, x: Placed) -> Array:
        return self.model.samples(key, state.inner, x.inner)

    def log_probs(self, state: Fit, x: Placed) -> Array:
        return self.model.log_probs(state.inner, x.inner)

    def mean(self, state: Fit, x: Placed) -> Array:
        return self.model.mean(state.inner, x.inner)

    def interval(self, state: Fit, x: Placed, level: float) -> tuple[Array, Array]:
        return self.model.interval(state.inner, x.inner, level)

    def moments(self, state: Fit, x: Placed) -> Array:
        return self.model.moments(state.inner, x.inner)

    def coordinates(self, x: Placed) -> Array:
        return x.places.coordinates

    def embed(self, state: Fit, x: Placed) -> Array:
        return self.model.embed(state.inner, x.inner)

    def relevance(self, state: Fit | None, x: Placed) -> Array:
        return x.places.prior_relevance if state is None else manifold.relevance(state.relevance, x.places)

    def worth_asking(self, state: Fit, pool: Placed) -> Array:
        return self.relevance(state, pool)

    def promise(self, state: Fit, answers: Answers, x: Placed, code: int) -> Array:
        return self.model.promise(state.inner, replace(answers, x=answers.x.inner), x.inner, code)

    def left_out(self, state: Fit) -> Any:
        return self.model.left_out(state.inner)

    def column_weights(self, state: Fit) -> dict[str, float]:
        return self.model.column_weights(state.inner)

    def doubts(self, state: Fit) -> list[str]:
        return self.model.doubts(state.inner)

    def _relevance(self, answers: Answers) -> manifold.Relevance:
        answers = replace(answers, x=answers.x.places).padded()
        return learn_relevance(self.kernel, self.target, answers.x, answers)


def _numbers(x: Points) -> Any:
    return x.features if isinstance(x, Given) else x


def _features(describe: Callable | None, given: Points, encoded: Points) -> Any:
    """What the geometry is built on: a description of the raw data, or else the model's own features."""
    return encoded if describe is None else describe(_numbers(given))


def _place(encode: Callable, describe: Callable | None, geometry: Callable, x: Points) -> Placed:
    return Placed(encoded := encode(x), geometry(_features(describe, x, encoded)))


def _on_inner(function: Callable[..., Array], state: Fit, pool: Placed, target: Placed, *rest: Any) -> Array:
    return function(state.inner, pool.inner, target.inner, *rest)
