"""Picks that aim to find a class's rows, and not to learn about it."""

from dataclasses import dataclass

from jaxtyping import Array

from ital_jax.criteria._criterion import Criterion, Round
from ital_jax.models import Points


@dataclass(frozen=True)
class _Promise:
    code: int

    def __call__(self, round: Round, points: Points) -> Array:
        return round.posterior.model.promise(round.posterior.state, round.answers, points, self.code)


def finding(code: int) -> Criterion:
    """The criterion that picks the rows likeliest to be of the class `code`. Its score is `Model.promise`.

    Args:
        code: The number by which the model knows the class.

    Returns:
        The criterion.
    """
    return Criterion(_Promise(code), reads_samples=False, tasks=("classification",))
