"""What a criterion is, and what it may see."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ital_jax.models import Answers, Points, Posterior

Samples = Float[Array, "samples points classes"]
Scores = Float[Array, "points"]
Mask = Bool[Array, "points"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Round:
    """All that is known when rows are picked. Points are as the model has encoded them.

    Attributes:
        key: This round's randomness.
        posterior: The fitted model, with its `log_probs`, `embed` and `relevance`.
        target: The target's points.
        answers: The labelled set. It is padded; `answers.where` marks the real rows.
        target_samples: `samples(target)`, if the criterion reads samples.
        batch: How many rows are being picked.
        columns: If it is not None, samples are cut to this many classes, so that none is only padding.
    """

    key: PRNGKeyArray
    posterior: Posterior
    target: Points
    answers: Answers
    target_samples: Any = None
    batch: int = field(default=1, metadata={"static": True})
    columns: int | None = field(default=None, metadata={"static": True})

    def samples(self, x: Points) -> Samples:
        """The posterior's samples at `x`. Throughout a round, sample m is the same model."""
        samples = self.posterior.samples(self.key, x)
        return samples if self.columns is None else samples[..., : self.columns]


@dataclass(frozen=True)
class Criterion:
    """A rule for picking rows. It needs a score, a joint form, or both.

    Attributes:
        score: `(round, points) -> scores`, of which higher is better. It is called on one block of candidates at a
            time, on all devices if JAX can trace it, so a point's score must not depend on the other points.
        joint: `(round, points, where) -> indices` of `round.batch` distinct points in `where`. `select.greedy` builds
            one. Without it, a batch is the best distinct points.
        shortlist: How many candidates `joint` chooses among, if `score` can make a shortlist. None means all.
        leading: `(round, points, n, where) -> scores` that need be right only for the `n` best, if that is quicker.
        reads_samples: Whether it uses `round.samples` and `round.target_samples`.
        allows_padding: Whether it is indifferent to columns of `-inf`, so that a new class need compile nothing.
        tasks: The kinds of label for which it is defined.

    Examples:
        Pick the points whose embeddings are farthest from those of the labelled set:

        >>> import jax.numpy as jnp
        >>> def distance(round, points):
        ...     gaps = round.posterior.embed(points)[:, None] - round.posterior.embed(round.answers.x)
        ...     return jnp.linalg.norm(gaps, axis=2).min(1, where=round.answers.where, initial=jnp.inf)
        >>> far = Criterion(distance, reads_samples=False)
    """

    score: Callable[[Round, Points], Scores] | None = None
    joint: Callable[[Round, Points, Mask], Int[Array, "batch"]] | None = None
    shortlist: int | None = 512
    leading: Callable[[Round, Points, int, Mask], Scores] | None = None
    reads_samples: bool = True
    allows_padding: bool = False
    tasks: tuple[str, ...] = ("classification", "regression", "multilabel")

    @property
    def is_random(self) -> bool:
        """With neither a score nor a joint form, picks are uniformly random, and need no fit."""
        return self.score is None and self.joint is None


@dataclass(frozen=True)
class _OnSamples:
    """A function of samples as a function of a round. Equal functions give equal values, and so one compilation."""

    function: Callable[[Samples, Samples], Scores]

    def __call__(self, round: Round, points: Points) -> Scores:
        return self.function(round.samples(points), round.target_samples)


@dataclass(frozen=True)
class _JointlyOnSamples:
    function: Callable[..., Array]

    def __call__(self, round: Round, points: Points, where: Mask) -> Array:
        key = jax.random.fold_in(round.key, 1)
        return self.function(key, round.samples(points), round.target_samples, round.batch, where)


def of_samples(
    score: Callable[[Samples, Samples], Scores], joint: Callable[..., Array] | None = None, **options: Any
) -> Criterion:
    """The criterion of a function of posterior samples, such as `scores.epig`.

    Args:
        score: `(pool, target) -> scores`, where both are samples.
        joint: `(key, pool, target, n, where) -> indices`.
        **options: The other fields of `Criterion`.

    Returns:
        The criterion.
    """
    return Criterion(_OnSamples(score), _JointlyOnSamples(joint) if joint else None, **options)
