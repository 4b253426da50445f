"""What the learner asks of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, Shaped

Points = Shaped[np.ndarray, "points ..."]


class Answers(NamedTuple):
    """The answered rows, in the order of their answers. Classes count from 0 as they appear; -1 is irrelevant."""

    x: Points
    y: Int[np.ndarray, "points"]

    @property
    def classes(self) -> int:
        return int(self.y.max(initial=-1)) + 1

    def relevant(self) -> "Answers":
        """Those that are a class."""
        return Answers(self.x[self.y >= 0], self.y[self.y >= 0])

    def first(self, count: int) -> "Answers":
        return Answers(self.x[:count], self.y[:count])

    def padded(self, size: int) -> "Answers":
        """`size` rows, of which the new ones are zeros with `y` = -1."""
        extra = size - len(self.y)
        x = np.concatenate([self.x, np.zeros((extra, *self.x.shape[1:]), self.x.dtype)])
        return Answers(x, np.pad(self.y, (0, extra), constant_values=-1))


class Measurements(NamedTuple):
    """The rows that were answered with a number, and those numbers."""

    x: Points
    y: Float[np.ndarray, "points"]


class Prepared(NamedTuple):
    """The pool and the target as a model sees them, the function that encodes other points alike, and the
    model to use from now on, if it has learnt from the pool."""

    pool: Points
    target: Points
    encode: Callable[[Points], Points]
    model: Any = None


@runtime_checkable
class Model(Protocol):
    """A hypothesis class with a posterior. Outputs may have more columns than there are classes, filled with `-inf`.

    A model may also have:


    - `prepare(pool, target) -> Prepared`, called once; the other methods then see encoded points.
    - `refit(key, answers, state)`: what `fit` would return, found sooner from the state of the first few answers.
    - `criteria`: a mapping from names to closed forms `(state, pool, target) -> scores`.
    - `batches`: a mapping from names to joint choices `(state, pool, target, n, where) -> rows`.
    - `relevance(state, x)`: the chance that each point is relevant.
    - `starts_cold`: the names of the criteria that it can be fitted for with fewer than two classes.
    - `keeps_numbers`: if true, and the classes are the numbers from 0 up, they are not renumbered as they appear.
    - `most_answers`: the limit beyond which `tell` refuses.
    - `criterion`: the name of its default criterion.
    - `candidates`: how many random rows to score in a round, if the whole pool would cost too much.
    """

    def fit(self, key: PRNGKeyArray, answers: Answers) -> Any:
        """The posterior, which depends on nothing but `key` and `answers`."""

    def log_probs(self, state: Any, x: Points) -> Float[Array, "points classes"]:
        """The prediction."""

    def samples(self, key: PRNGKeyArray, state: Any, x: Points) -> Float[Array, "samples points classes"]:
        """Log-probabilities under posterior samples. The same key gives the same models for any points."""

    def embed(self, state: Any, x: Points) -> Float[Array, "points features"]:
        """Features in which distance is meaningful."""


class FromSamples(ABC):
    """A base for a `Model` of which you write only `fit` and `samples`."""

    @abstractmethod
    def fit(self, key: PRNGKeyArray, answers: Answers) -> Any:
        """The posterior."""

    @abstractmethod
    def samples(self, key: PRNGKeyArray, state: Any, x: Points) -> Float[Array, "samples points classes"]:
        """Log-probabilities under posterior samples. The same key gives the same models for any points."""

    def log_probs(self, state: Any, x: Points) -> Float[Array, "points classes"]:
        """The mean of the samples."""
        samples = self.samples(jax.random.key(0), state, x)
        return jax.nn.logsumexp(samples, 0) - np.log(len(samples))

    def embed(self, state: Any, x: Points) -> Float[Array, "points features"]:
        """The points themselves."""
        return jax.numpy.asarray(x).reshape(len(x), -1)


@runtime_checkable
class Regression(Protocol):
    """A model of numeric labels. It picks through `criteria` or `batches`, as a `Model` may."""

    def fit(self, key: PRNGKeyArray, answers: Measurements) -> Any:
        """The posterior, even with no answers."""

    def mean(self, state: Any, x: Points) -> Float[np.ndarray, "points"]:
        """The prediction."""


def padded_classes(classes: int) -> int:
    """One of a few output widths, so that most new classes compile nothing."""
    return next((size for size in (2, 5, 10) if classes <= size), -(-classes // 16) * 16)


def padded_size(count: int) -> int:
    """The power of two, from 64 up, that holds `count` rows."""
    return max(1 << (count - 1).bit_length(), 64)
