"""The functions of `baselines` as criteria, on any model's embeddings and predictions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from ital_jax import baselines, select
from ital_jax._compile import jit
from ital_jax._eager import namespace, take_rows
from ital_jax.criteria._criterion import Criterion, Mask, Round
from ital_jax.models import Points

_HERDED = 4096  # the most candidates that herding chooses among and covers, as its cost grows with their square


def _probs(round: Round, points: Points) -> Any:
    log_probs = round.posterior.log_probs(points)
    return namespace(log_probs).exp(log_probs)


def _answered(round: Round) -> Any:
    """The embeddings of the answered rows. Padding repeats the first, and so changes no distance."""
    where = round.answers.where
    return round.posterior.embed(take_rows(round.answers.x, namespace(where).arange(len(where)) * where))


def _margin(round: Round, points: Points) -> Array:
    return baselines.margin(_probs(round, points))


def _coreset(round: Round, points: Points, where: Mask) -> Array:
    return select.coreset(round.posterior.embed(points), _answered(round), round.batch, where=where)


def _badge(round: Round, points: Points, where: Mask) -> Array:
    return baselines.badge(round.key, round.posterior.embed(points), _probs(round, points), round.batch, where=where)


def _typiclust(round: Round, points: Points, where: Mask) -> Array:
    pool, count = round.posterior.embed(points), round.answers.count
    return baselines.typiclust(round.key, pool, _answered(round), round.batch, count=count, where=where)


def _lcmd(round: Round, points: Points, where: Mask) -> Array:
    return baselines.lcmd(round.posterior.embed(points), _answered(round), round.batch, where=where)


@dataclass(frozen=True)
class _Herding:
    by_uncertainty: bool

    def __call__(self, round: Round, points: Points, where: Mask) -> Array:
        rows = namespace(where).argsort(~where, stable=True)[: max(_HERDED, round.batch)]
        points, where = take_rows((points, where), rows)
        pool, weights = round.posterior.embed(points), _margin(round, points) if self.by_uncertainty else 1.0
        picks = baselines.herding(pool, pool, _answered(round), round.batch, weights=where * weights, where=where)
        return take_rows(rows, picks)


@dataclass(frozen=True)
class _Linear:
    """A function like `baselines.vtl`, on embeddings that are centred, of unit mean length, and have a constant."""

    pick: Callable[..., Array]
    by_fisher_information: bool = False

    def __call__(self, round: Round, points: Points, where: Mask) -> Array:
        parts = points, round.target, round.answers.x
        embeddings = [round.posterior.embed(part) for part in parts]
        xp = namespace(embeddings, where, round.answers)
        embeddings = [xp.asarray(part) for part in embeddings]
        centre, scale = embeddings[0].mean(0), xp.sqrt(embeddings[0].var(0).sum()) + np.float32(1e-12)
        embeddings = [xp.pad((part - centre) / scale, ((0, 0), (0, 1)), constant_values=1) for part in embeddings]
        if self.by_fisher_information:
            tops = (xp.minimum(_probs(round, part).max(1, keepdims=True), 0.999) for part in parts)
            embeddings = [part * 2 * xp.sqrt(top * (1 - top)) for part, top in zip(embeddings, tops, strict=True)]
        pool, target, answered = embeddings
        return self.pick(pool, target, answered * round.answers.where[:, None], round.batch, noise=0.1, where=where)


@jit()
def _noisy(key: Array, hashes: Array, scores: Array, coldness: float) -> Array:
    """A point's noise depends on its own values, and so not on the block in which it is scored."""
    return jax.vmap(lambda own, score: baselines.power(jax.random.fold_in(key, own), score, coldness))(hashes, scores)


@dataclass(frozen=True)
class _Power:
    score: Callable[[Round, Points], Array]
    coldness: float

    def __call__(self, round: Round, points: Points) -> Array:
        hashes = select.row_hashes(round.posterior.model.coordinates(points))
        return _noisy(round.key, hashes, self.score(round, points), self.coldness)


def power(criterion: Criterion, coldness: float = 1.0) -> Criterion:
    """The criterion that draws rows in proportion to another's score, raised to the power `coldness`.

    By name, this is "power-" before the other's name, as in "power-bald". See `baselines.power`.

    Args:
        criterion: The other criterion.
        coldness: With 0 the draw is uniform, and as it grows the draw tends to the best rows.

    Returns:
        A criterion with no joint form.

    Raises:
        ValueError: If the criterion has no score.
    """
    if criterion.score is None:
        raise ValueError("power batches need a criterion that scores each row, such as 'bald' or 'margin'")
    return replace(criterion, score=_Power(criterion.score, coldness), joint=None, leading=None)


def _joint(pick: Callable[[Round, Points, Mask], Array], *tasks: str) -> Criterion:
    return Criterion(joint=pick, reads_samples=False, tasks=tasks or Criterion.tasks)


BASELINES = [
    ("coreset", _joint(_coreset)),
    ("margin", Criterion(_margin, reads_samples=False, tasks=("classification",))),
    ("badge", _joint(_badge, "classification")),
    ("bait", _joint(_Linear(baselines.bait, by_fisher_information=True), "classification")),
    ("bait", _joint(_Linear(baselines.bait), "regression")),
    ("typiclust", _joint(_typiclust)),
    ("maxherding", _joint(_Herding(by_uncertainty=False))),
    ("uherding", _joint(_Herding(by_uncertainty=True), "classification")),
    ("lcmd", _joint(_lcmd)),
    ("itl", _joint(_Linear(baselines.itl))),
    ("vtl", _joint(_Linear(baselines.vtl))),
]
