"""Picks that aim to find a class's rows, and not to learn about it."""

from dataclasses import dataclass

from jaxtyping import Array

from ital_jax._eager import namespace
from ital_jax.criteria._criterion import Criterion, Round
from ital_jax.models import Points


@dataclass(frozen=True)
class _LogOdds:
    code: int

    def __call__(self, round: Round, points: Points) -> Array:
        log_probs = round.posterior.log_probs(points)
        xp = namespace(log_probs)
        log_probs = xp.asarray(log_probs)
        others = xp.where(xp.arange(log_probs.shape[1]) == self.code, -1e30, log_probs)
        return log_probs[:, self.code] - others.max(1) - xp.log(xp.exp(others - others.max(1)[:, None]).sum(1))


def finding(code: int) -> Criterion:
    """The criterion that picks the rows likeliest to be of the class `code`. Its score is the log-odds of that."""
    return Criterion(_LogOdds(code), reads_samples=False, tasks=("classification",))
