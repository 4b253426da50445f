"""The criteria that have names."""

from dataclasses import dataclass, replace
from typing import Any

from jaxtyping import Array

from ital_jax import scores, select
from ital_jax._checks import check_name
from ital_jax.criteria._baselines import BASELINES, power
from ital_jax.criteria._criterion import Criterion, Mask, Round, of_samples
from ital_jax.models import Model, Points

_CLOSED_FORM_SHORTLIST = 1024

_REGISTRY: dict[tuple[str, str], Criterion] = {}


def register(name: str, criterion: Criterion) -> None:
    """Let `Learner` and `loop.run` know a criterion by name. One name may have a criterion for each task.

    Args:
        name: The name. An earlier criterion of that name and task is replaced.
        criterion: The criterion.
    """
    _REGISTRY.update({(name, task): criterion for task in criterion.tasks})


def names(model: Model, task: str | None = None) -> list[str]:
    """The names of the criteria that work with `model`, on `task` or on its default task.

    Args:
        model: A `models.Model`.
        task: The kind of label.

    Returns:
        The names.

    Examples:
        >>> from ital_jax import models
        >>> {"ual", "ial", "badge"} <= set(names(models.resolve("gp")))
        True
    """
    general = [name for name, their_task in _REGISTRY if their_task == (task or model.tasks[0])]
    return list(dict.fromkeys([*general, *model.criteria, *model.batches]))


def resolve(criterion: Any, model: Model, task: str) -> Criterion:
    """The criterion for a name, a `Criterion`, or a function `(pool, target) -> scores` of samples.

    Where the model has a closed form of that name, it is used. "power-" before a name gives `power` batches.

    Args:
        criterion: The name, the value or the function.
        model: A `models.Model`.
        task: The kind of label.

    Returns:
        The criterion.

    Raises:
        ValueError: If the name is unknown, or the criterion does not suit the task.
    """
    if isinstance(criterion, Criterion):
        check_name("task for this criterion", task, criterion.tasks)
        return criterion
    if callable(criterion):
        return of_samples(criterion)
    if isinstance(criterion, str) and criterion.startswith("power-"):
        return power(resolve(criterion.removeprefix("power-"), model, task))
    check_name("criterion", criterion, names(model, task))
    if criterion not in model.criteria and criterion not in model.batches:
        return _REGISTRY[criterion, task]
    score = _ClosedForm(criterion) if criterion in model.criteria else None
    joint = _ClosedBatch(criterion) if criterion in model.batches else None
    leading = _ClosedLeading(criterion) if criterion in model.leading else None
    return Criterion(score, joint, _CLOSED_FORM_SHORTLIST, leading, reads_samples=False)


@dataclass(frozen=True)
class _ClosedForm:
    name: str

    def __call__(self, round: Round, points: Points) -> Array:
        return round.posterior.model.criteria[self.name](round.posterior.state, points, round.target)


@dataclass(frozen=True)
class _ClosedBatch:
    name: str

    def __call__(self, round: Round, points: Points, where: Mask) -> Array:
        return round.posterior.model.batches[self.name](round.posterior.state, points, round.target, round.batch, where)


@dataclass(frozen=True)
class _ClosedLeading:
    name: str

    def __call__(self, round: Round, points: Points, n: int, where: Mask) -> Array:
        return round.posterior.model.leading[self.name](round.posterior.state, points, round.target, n, where)


def _leading_dial(round: Round, points: Points, n: int, where: Mask) -> Array:
    return select.leading_dial(round.samples(points), round.target_samples, n, where=where)


_CLASSES: dict[str, Any] = {"tasks": ("classification",), "allows_padding": True}

register("random", Criterion(reads_samples=False))
register("entropy", of_samples(lambda pool, target: scores.entropy(pool), **_CLASSES))
register(
    "bald",
    of_samples(
        lambda pool, target: scores.bald(pool),
        lambda key, pool, target, n, where: select.batch_bald(key, pool, n, labellings=1000, where=where),
        **_CLASSES,
    ),
)
register(
    "epig",
    of_samples(
        scores.epig,
        lambda key, pool, target, n, where: select.batch_epig(key, pool, target, n, labellings=16, where=where),
        **_CLASSES,
    ),
)
_DIAL = of_samples(
    scores.dial, lambda key, pool, target, n, where: select.batch_dial(pool, target, n, labellings=8, where=where)
)
register("dial", replace(_DIAL, leading=_leading_dial, **_CLASSES))
register("bald", of_samples(lambda pool, target: scores.gaussian_bald(pool), tasks=("regression",)))
register("epig", of_samples(scores.gaussian_epig, tasks=("regression",)))
for _name, _criterion in BASELINES:
    register(_name, _criterion)
