"""A fitted model as a value."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ital_jax._eager import namespace
from ital_jax.models._answers import Points
from ital_jax.models._base import Model


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Posterior:
    """A model with its state. `Learner.posterior` and `loop.State.posterior` take points as the user has them.

    Attributes:
        model: The prepared model.
        state: What its `fit` returned.
        encode: From the user's points to the model's. None if they are the model's already.
        codes: The model's output for each class, in the user's order. None keeps the model's outputs as they are.
        exclusive: Whether the classes' probabilities sum to 1. They do not if a label is a set.

    Examples:
        >>> import jax, numpy as np
        >>> from ital_jax import Learner, scores
        >>> x = np.linspace(-1, 1, 50)[:, None]
        >>> learner = Learner(x, model="gp")
        >>> learner.tell([0, 49], ["low", "high"])
        >>> samples = learner.posterior.samples(jax.random.key(0), x)
        >>> samples.shape, scores.bald(samples).shape
        ((100, 50, 2), (50,))
    """

    model: Model
    state: Any
    encode: Callable[[Any], Points] | None = None
    codes: tuple[int, ...] | None = field(default=None, metadata={"static": True})
    exclusive: bool = field(default=True, metadata={"static": True})

    def samples(self, key: PRNGKeyArray, x: Any) -> Float[Array, "samples points classes"]:
        """Log-probabilities under posterior samples; for numbers, each one's mean and variance.

        One key gives the same models for any `x`, as the criteria in `scores` need.
        """
        return self.by_class(self.model.samples(key, self.state, self._points(x)))

    def log_probs(self, x: Any) -> Float[Array, "points classes"]:
        """The predicted log-probability of each class."""
        return self.by_class(self.model.log_probs(self.state, self._points(x)))

    def mean(self, x: Any) -> Float[Array, "points"]:
        """The predicted number."""
        return self.model.mean(self.state, self._points(x))

    def moments(self, x: Any) -> Float[Array, "points 2"]:
        """The predicted number's mean and variance."""
        return self.model.moments(self.state, self._points(x))

    def interval(self, x: Any, level: float = 0.9) -> tuple[Float[Array, "points"], Float[Array, "points"]]:
        """The ends of an interval that should hold each point's number with the probability `level`."""
        return self.model.interval(self.state, self._points(x), level)

    def embed(self, x: Any) -> Float[Array, "points features"]:
        """Features in which distance is meaningful."""
        return self.model.embed(self.state, self._points(x))

    def relevance(self, x: Any) -> Float[Array, "points"]:
        """The chance that each point is relevant. It is NaN under a model that does not learn this."""
        return self.model.relevance(self.state, self._points(x))

    def _points(self, x: Any) -> Points:
        return x if self.encode is None else self.encode(x)

    def by_class(self, log_probs: Any) -> Any:
        """The model's outputs, with a column for each of the user's classes. Outputs for numbers stay as they are."""
        if not self.codes:
            return log_probs
        xp, codes = namespace(log_probs), np.array(self.codes)
        has_output = codes < log_probs.shape[-1]  # A class that has no label yet may have no output either.
        chosen = xp.where(has_output, xp.asarray(log_probs)[..., codes * has_output], -np.inf)
        if not self.exclusive:
            return chosen
        chosen = chosen - chosen.max(-1, keepdims=True)
        return chosen - xp.log(xp.exp(chosen).sum(-1, keepdims=True))
