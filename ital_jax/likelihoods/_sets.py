"""A label is a set of classes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from ital_jax.likelihoods._base import Likelihood
from ital_jax.likelihoods._classes import Classes

if TYPE_CHECKING:
    from ital_jax.models import Posterior

Forecast = Float[np.ndarray, "points classes"]


@dataclass(frozen=True)
class Sets(Likelihood):
    """Labels are sets, which may be empty. A model sees a row of 0 and 1, or of -1 for irrelevant.

    A forecast is the log-probability of each class on its own. A guess is wrong unless it is exactly the label.
    """

    task = "multilabel"
    hint = "a set of classes"
    error_name = "share of sets that are not exactly right"

    def including(self, labels: Sequence[Any], keep_numbers: bool = False) -> Self:
        names = [
            name for label in labels for name in (sorted(label, key=str) if isinstance(label, frozenset) else [label])
        ]
        classes = self._one_class().including(names)
        return replace(self, classes=classes.classes, codes=classes.codes)

    def check(self, label: Any) -> Hashable:
        if not isinstance(label, set | frozenset | list | tuple):
            raise ValueError('a label must be a set or a list of classes, such as {"billing", "refund"}')
        return frozenset(map(self._one_class().check, label))

    def encode(self, labels: Sequence[Any]) -> Int[np.ndarray, "labels classes"]:
        rows = np.zeros((len(labels), self.outputs), np.int32)
        rows[:, : len(self.classes)] = self.members([label or () for label in labels])
        return np.where(np.array([label is None for label in labels], bool)[:, None], np.int32(-1), rows)

    def members(self, labels: Sequence) -> Bool[np.ndarray, "labels classes"]:
        rows = [[name in label for name in self.classes] for label in labels]
        return np.array(rows, bool).reshape(len(labels), len(self.classes))

    def forecast(self, posterior: "Posterior", x: Any) -> Forecast:
        return np.asarray(posterior.log_probs(x), float)[:, : len(self.classes)]

    def probabilities(self, posterior: "Posterior", x: Any) -> Forecast:
        return np.exp(self.forecast(posterior, x))

    def guesses(self, forecast: Forecast) -> np.ndarray:
        sets = (frozenset(self.classes[place] for place in np.flatnonzero(row)) for row in forecast > np.log(0.5))
        return np.fromiter(sets, object, len(forecast))

    def doubts(self, forecast: Forecast) -> Float[np.ndarray, "points"]:
        return 1 - (0.5 + abs(np.exp(forecast) - 0.5)).prod(1)

    def losses(self, guesses: Sequence, labels: Sequence) -> Float[np.ndarray, "points"]:
        return np.array([guess != frozenset(label) for guess, label in zip(guesses, labels, strict=True)], float)

    def surprises(self, forecast: Forecast, labels: Sequence) -> Float[np.ndarray, "points"]:
        given = self.members(labels)
        return (abs(given - np.exp(forecast)) * (given.sum(0) > 1)).max(1, initial=0)

    def measure(self, posterior: "Posterior | None", x: Any, truth: Sequence) -> dict[str, float]:
        guesses = [frozenset()] * len(truth) if posterior is None else self.predict(posterior, x).tolist()
        hits = sum(len(guess & frozenset(label)) for guess, label in zip(guesses, truth, strict=True))
        named = sum(map(len, guesses)) + sum(map(len, truth))
        return {"accuracy": 1 - float(self.losses(guesses, truth).mean()), "micro_f1": 2 * hits / max(named, 1)}

    def _one_class(self) -> Classes:
        return Classes(self.classes, self.codes, self.fixed)
