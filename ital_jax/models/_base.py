"""The base class of models."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ital_jax._eager import count_rows, namespace
from ital_jax.features import Block
from ital_jax.models._answers import Answers, Points


class Prepared(NamedTuple):
    """What a model makes of the unlabelled data.

    Attributes:
        pool: The pool as the model's other methods will see it.
        target: The target, likewise.
        encode: The function that encodes other points alike.
        model: The model to use from now on, if it has learnt something from the pool.
    """

    pool: Points
    target: Points
    encode: Callable[[Points], Points]
    model: Any = None

    def as_pytree(self) -> "Prepared":
        """The same, with an `encode` that can be passed through JAX's transformations."""
        is_plain = jax.tree_util.all_leaves([self.encode])
        return self._replace(encode=jax.tree_util.Partial(self.encode)) if is_plain else self


class Setting(NamedTuple):
    """What is known about the problem before the data is prepared.

    Attributes:
        task: "classification", "regression" or "multilabel".
        blocks: If the pool is a table, which features come from which column.
        has_target: False if the user gave no target, so that random rows of the pool stand in for it.
        never_traced: Whether the state stays outside `jit` and `scan`, so that it need not be arrays of fixed shapes.
    """

    task: str = "classification"
    blocks: tuple[Block, ...] = ()
    has_target: bool = True
    never_traced: bool = False


class Given(NamedTuple):
    """Points for a model that `takes_given`: the rows as the user has them, beside their numeric features."""

    rows: Any
    features: Float[np.ndarray, "points ..."]


class Model(ABC):
    """A hypothesis class with a posterior. Write `fit` and `samples`; everything else has a default.

    `check_model` tests a subclass. Outputs may have more columns than there are classes, filled with `-inf`.

    Attributes:
        tasks: The kinds of label that it can learn. The first is its default.
        criterion: The name of its default criterion.
        candidates: How many random rows to score in a round, if the whole pool would cost too much.
        fewest_labels: Until it has this many, rows are picked without it.
        most_answers: The limit beyond which `Learner.tell` refuses.
        keeps_numbers: Whether labels that are whole numbers reach it as they were told. Otherwise classes are numbered
            from 0 as they appear, unless the user has listed them.
        starts_cold: The criteria for which it can be fitted with fewer than two classes.
        takes_given: Whether its points are `Given`, so that it sees the user's own DataFrame.
        avoids_junk: Whether a run wraps it in `WithRelevance`. A run on a traced pool cannot, and does not.
        has_features: Whether its `coordinates` say better than the raw data which rows are alike, as a pretrained
            network's features do.
        traceable: Whether all its methods can be traced. It then runs inside `jit`, and its answers are padded.
        arrays: The attributes that JAX may trace, such as hyperparameters. A model is a pytree of them. One that
            has any should be a frozen dataclass, so that its other attributes can be compared.
    """

    tasks: ClassVar[tuple[str, ...]] = ("classification",)
    criterion: str = "epig"
    candidates: int | None = None
    fewest_labels: ClassVar[int] = 0
    most_answers: ClassVar[int | None] = None
    keeps_numbers: ClassVar[bool] = False
    starts_cold: ClassVar[tuple[str, ...]] = ()
    takes_given: ClassVar[bool] = False
    avoids_junk: bool = False
    has_features: bool = False
    traceable: ClassVar[bool] = False
    arrays: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        def flatten(model: Model) -> tuple[list, Model]:
            return [vars(model)[name] for name in cls.arrays], model._holding([None] * len(cls.arrays))

        jax.tree_util.register_pytree_node(cls, flatten, lambda model, values: model._holding(values))

    def _holding(self, values: Any) -> Self:
        model = copy.copy(self) if self.arrays else self
        vars(model).update(zip(self.arrays, values, strict=True))
        return model

    @property
    def criteria(self) -> Mapping[str, Callable[..., Array]]:
        """Criteria in closed form, by name: `(state, pool, target) -> scores`. They replace those over samples."""
        return MappingProxyType({})

    @property
    def batches(self) -> Mapping[str, Callable[..., Array]]:
        """Joint forms of those criteria, by name: `(state, pool, target, n, where) -> rows`."""
        return MappingProxyType({})

    @property
    def leading(self) -> Mapping[str, Callable[..., Array]]:
        """Forms of those criteria that are right only for the `n` best: `(state, pool, target, n, where) -> scores`."""
        return MappingProxyType({})

    def for_setting(self, setting: Setting) -> "Model":
        """This model, suited to the problem. It is called once, before `prepare`."""
        return self

    def prepare(self, pool: Points, target: Points) -> Prepared:
        """Learn from the unlabelled data, once. The other methods then see encoded points."""
        return Prepared(pool, target, _unchanged)

    def widen_target(self, pool: Points, target: Points) -> Points:
        """The encoded target as the criteria will see it. Rows of the pool may follow it, to stand in for more."""
        return target

    @abstractmethod
    def fit(self, key: PRNGKeyArray, answers: Answers) -> Any:
        """The state of the posterior, which depends on nothing but `key` and `answers`."""

    def refit(self, key: PRNGKeyArray, answers: Answers, state: Any) -> Any:
        """What `fit` would return, found sooner from the state after the first few of these answers."""
        return self.fit(key, answers)

    def samples(self, key: PRNGKeyArray, state: Any, x: Points) -> Float[Array, "samples points outputs"]:
        """Log-probabilities under posterior samples; in a regression, each one's mean and variance.

        The same key gives the same models for any points.
        """
        raise ValueError(f"{type(self).__name__} draws no posterior samples")

    def log_probs(self, state: Any, x: Points) -> Float[Array, "points classes"]:
        """The prediction of a class. By default it is the mean of the samples."""
        samples = self.samples(jax.random.key(0), state, x)
        return jax.nn.logsumexp(samples, 0) - np.log(len(samples))

    def mean(self, state: Any, x: Points) -> Float[Any, "points"]:
        """The prediction of a number. By default it is the mean of the samples."""
        return self.samples(jax.random.key(0), state, x)[..., 0].mean(0)

    def interval(self, state: Any, x: Points, level: float) -> tuple[Float[Any, "points"], Float[Any, "points"]]:
        """The ends of a central interval for a number. By default it is Gaussian, with the samples' moments."""
        mean, variance = self.moments(state, x).T
        half = jax.scipy.special.ndtri((1 + level) / 2) * variance**0.5
        return mean - half, mean + half

    def coordinates(self, x: Points) -> Float[Any, "points features"]:
        """Features that need no fit. Equal points have equal coordinates, and the first picks spread out in them."""
        x = x.features if isinstance(x, Given) else x
        return x.reshape(len(x), np.prod(x.shape[1:], dtype=int))

    def embed(self, state: Any, x: Points) -> Float[Any, "points features"]:
        """Features in which distance is meaningful, given the fit. By default they are the coordinates."""
        return self.coordinates(x)

    def relevance(self, state: Any, x: Points) -> Float[Any, "points"]:
        """The chance that each point is relevant. It is NaN unless the model learns that."""
        return namespace(state, x).full(count_rows(x), np.nan, np.float32)

    def worth_asking(self, state: Any, pool: Points) -> Float[Any, "points"] | None:
        """If it is not None, only rows with nearly the highest value are candidates, while they last."""
        return None

    def promise(self, state: Any, answers: Answers, x: Points, code: int) -> Float[Any, "points"]:
        """A ranking of points in a search for the class `code`. By default it is the log-odds of that class."""
        log_probs = self.log_probs(state, x)
        xp = namespace(log_probs)
        log_probs = xp.asarray(log_probs)
        others = xp.where(xp.arange(log_probs.shape[1]) == code, -1e30, log_probs)
        return log_probs[:, code] - others.max(1) - xp.log(xp.exp(others - others.max(1)[:, None]).sum(1))

    def left_out(self, state: Any) -> tuple[Any, Float[Any, "answers outputs"]] | None:
        """The places of some answers, and the prediction of each from the others, if that is quicker than refitting.

        A prediction is log-probabilities, or a number's mean and variance. Places past the labels may be padding.
        """
        return None

    def moments(self, state: Any, x: Points) -> Float[Any, "points 2"]:
        """The mean and the variance of a number. By default they are those of the samples' mixture."""
        means, variances = jax.numpy.moveaxis(self.samples(jax.random.key(0), state, x), 2, 0)
        return jax.numpy.stack([means.mean(0), means.var(0) + variances.mean(0)], 1)

    def column_weights(self, state: Any) -> dict[str, float]:
        """How much each column matters to the fit, if the model knows. They sum to 1, and the largest comes first."""
        return {}

    def doubts(self, state: Any) -> list[str]:
        """What went wrong in this fit, such as that it did not converge. `Learner` raises these as warnings."""
        return []


class FromSamples(Model):
    """A model of classes of which you must write `fit` and `samples`, and may write any of `Model`'s other members."""

    @abstractmethod
    def samples(self, key: PRNGKeyArray, state: Any, x: Points) -> Float[Array, "samples points classes"]:
        """Log-probabilities under posterior samples. The same key gives the same models for any points."""


class Regression(Model):
    """A model of numbers. Write `fit` and `samples`, or `fit`, `mean` and `criteria`."""

    tasks = ("regression",)


class Certain(Model):
    """Stands in for a model that cannot be fitted yet: it predicts the one class that has been seen."""

    def fit(self, key: PRNGKeyArray, answers: Answers) -> Any:
        return answers.seen

    def samples(self, key: PRNGKeyArray, state: Any, x: Points) -> Any:
        return np.broadcast_to(np.where(state, 0, -np.inf).astype(np.float32), (1, count_rows(x), len(state)))


def _unchanged(x: Points) -> Points:
    return x
