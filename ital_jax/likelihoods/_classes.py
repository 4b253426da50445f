"""A label is one class."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from jaxtyping import ArrayLike, Bool, Float, Int

from ital_jax.likelihoods._base import Likelihood

if TYPE_CHECKING:
    from ital_jax.models import Answers, Posterior

MOST_CLASSES = 1000
_SLIPS = 0.25  # the prior share of wrong labels; it is high, since a second look at one costs little
_FLOOR = 1e-6  # the least probability that the log-loss charges, as for a class that has not been seen


@dataclass(frozen=True)
class Classes(Likelihood):
    """Labels are strings or whole numbers. A model sees each as a code from 0, and -1 for irrelevant."""

    task = "classification"
    hint = "a class"
    exclusive = True

    def including(self, labels: Sequence[Hashable], keep_numbers: bool = False) -> Self:
        classes = self.classes if self.fixed else tuple(dict.fromkeys(labels))
        if len(classes) > MOST_CLASSES:
            raise ValueError(
                f"there can be at most {MOST_CLASSES:,} classes, not {len(classes):,}; is this a regression?"
            )
        as_told = keep_numbers and not self.fixed and set(classes) <= set(range(MOST_CLASSES))
        return replace(self, classes=classes, codes=tuple(map(int, classes) if as_told else range(len(classes))))  # type: ignore[arg-type]

    def check(self, label: Any) -> Hashable:
        if isinstance(label, set | frozenset | list):
            raise ValueError('a label is one class; for sets of classes, pass task="multilabel"')
        if not isinstance(label, str | int | float) or label != label:
            raise ValueError("a label must be a string, a number, IRRELEVANT or SKIP")
        if self.fixed and label not in self.classes:
            raise ValueError(f"the classes are {', '.join(map(repr, self.classes[:20]))}")
        if isinstance(label, float) and not label.is_integer() and label not in self.classes:
            raise ValueError('that is a measurement; pass task="regression", or list the classes in classes=')
        return label

    def encode(self, labels: Sequence[Hashable | None]) -> Int[np.ndarray, "labels"]:
        codes = dict(zip(self.classes, self.codes, strict=True))
        return np.array([codes.get(label, -1) for label in labels], np.int32)

    def can_fit(self, answers: "Answers") -> Bool[ArrayLike, ""]:
        return answers.seen.sum() > 1

    def probabilities(self, posterior: "Posterior", x: Any) -> Float[np.ndarray, "points classes"]:
        probs = np.exp(np.asarray(posterior.log_probs(x), float))
        return probs / probs.sum(1, keepdims=True)

    def forecast(self, posterior: "Posterior", x: Any) -> Float[np.ndarray, "points classes"]:
        return np.asarray(posterior.log_probs(x), float)

    def guesses(self, forecast: Float[np.ndarray, "points classes"]) -> np.ndarray:
        # NumPy would turn 1 into "1" beside a string.
        kinds = set(map(type, self.classes))
        return np.array(self.classes, None if len(kinds) == 1 else object)[forecast.argmax(1)]

    def doubts(self, forecast: Float[np.ndarray, "points classes"]) -> Float[np.ndarray, "points"]:
        return -np.expm1(forecast.max(1))

    def losses(self, guesses: Sequence, labels: Sequence) -> Float[np.ndarray, "points"]:
        return np.array([guess != label for guess, label in zip(guesses, labels, strict=True)], float)

    def surprises(self, forecast: Float[np.ndarray, "points classes"], labels: Sequence) -> Float[np.ndarray, "points"]:
        """The chance that a label is a slip, if a slip is any other class at random."""
        places = {label: place for place, label in enumerate(self.classes)}
        chances = np.exp(forecast[np.arange(len(labels)), [places[label] for label in labels]])
        slip = _SLIPS * (1 - chances) / max(len(places) - 1, 1)
        return slip / (slip + (1 - _SLIPS) * chances)

    def measure(self, posterior: "Posterior | None", x: Any, truth: Sequence) -> dict[str, float]:
        if posterior is None:
            return {"accuracy": 0.0, "log_loss": -np.log(_FLOOR)}
        probs, places = self.probabilities(posterior, x), {label: place for place, label in enumerate(self.classes)}
        right = np.array([places.get(label, -1) for label in truth])
        chances = np.where(right >= 0, probs[np.arange(len(right)), right], 0)
        log_loss = -np.log(np.maximum(chances, _FLOOR)).mean()
        return {"accuracy": float(np.mean(probs.argmax(1) == right)), "log_loss": float(log_loss)}
