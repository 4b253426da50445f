"""What every kind of label provides."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from jaxtyping import Bool, Float, Shaped

from ital_jax import estimates
from ital_jax.estimates import Interval

if TYPE_CHECKING:
    from ital_jax.models import Answers, Posterior


@dataclass(frozen=True)
class Likelihood(ABC):
    """A kind of label, and the classes that are known so far.

    Attributes:
        classes: The classes as the user names them, in the order of the columns of probabilities.
        codes: The number by which a model knows each class.
        fixed: Whether the user has listed the classes, so that any other is refused.
    """

    task: ClassVar[str]
    hint: ClassVar[str]  # what to tell a person to type
    exclusive: ClassVar[bool] = False  # whether a label is exactly one of the classes
    error_name: ClassVar[str] = "error rate"

    classes: tuple = ()
    codes: tuple[int, ...] = ()
    fixed: bool = False

    @property
    def outputs(self) -> int:
        """How many outputs a model needs."""
        return max(self.codes, default=0) + 1

    def declaring(self, classes: Sequence) -> Self:
        """This likelihood, with these classes and no others."""
        if isinstance(classes, str) or len(set(classes)) != len(classes) or len(classes) < 2:
            raise ValueError(f"classes must be a list of two or more different labels, not {classes!r}")
        return type(self)(tuple(classes), tuple(range(len(classes))), True)

    def including(self, labels: Sequence[Hashable], keep_numbers: bool = False) -> Self:
        """This likelihood, with the classes of these labels. With `keep_numbers`, whole numbers are their own codes."""
        return self

    def grows_into(self, other: "Likelihood") -> bool:
        """Whether every class keeps its code in `other`, so that a fit can be carried on."""
        return set(zip(self.classes, self.codes, strict=True)) <= set(zip(other.classes, other.codes, strict=True))

    @abstractmethod
    def check(self, label: Any) -> Hashable:
        """The label in the form in which it is kept. A `ValueError` says what is wrong with it."""

    @abstractmethod
    def encode(self, labels: Sequence[Hashable | None]) -> Shaped[np.ndarray, "labels ..."]:
        """The labels as a model sees them. None stands for irrelevant."""

    def can_fit(self, answers: "Answers") -> Bool[Any, ""]:
        """Whether these answers are enough for an ordinary model."""
        return True

    @abstractmethod
    def probabilities(self, posterior: "Posterior", x: Any) -> Float[np.ndarray, "points classes"]:
        """The probability of each of `classes`."""

    @abstractmethod
    def forecast(self, posterior: "Posterior", x: Any) -> Float[np.ndarray, "points outputs"]:
        """The model's whole prediction: log-probabilities, or a number's mean and variance."""

    @abstractmethod
    def guesses(self, forecast: Float[np.ndarray, "points outputs"]) -> np.ndarray:
        """The best guess for each point, as the user would write it."""

    @abstractmethod
    def doubts(self, forecast: Float[np.ndarray, "points outputs"]) -> Float[np.ndarray, "points"]:
        """The loss that the model expects of each guess: its chance of being wrong, or its variance."""

    @abstractmethod
    def losses(self, guesses: Sequence, labels: Sequence) -> Float[np.ndarray, "points"]:
        """The loss of each guess: 1 if it is wrong, or its squared error."""

    @abstractmethod
    def surprises(self, forecast: Float[np.ndarray, "points outputs"], labels: Sequence) -> Float[np.ndarray, "points"]:
        """From 0 to 1, how strongly each forecast contradicts its label. Above a half, another label is likelier."""

    def error(
        self, left_out_doubts: np.ndarray, losses: np.ndarray, doubts: np.ndarray, weights: np.ndarray
    ) -> Interval:
        """The error on the target, with its 90% interval. The arguments are those of `estimates.error_rate`."""
        return estimates.error_rate(left_out_doubts, losses > 0, doubts, weights)

    def members(self, labels: Sequence) -> Bool[np.ndarray, "labels classes"]:
        """Whether each label names each class."""
        return np.array([[label == name for name in self.classes] for label in labels], bool).reshape(len(labels), -1)

    def show_error(self, error: float) -> str:
        """An error as people write it."""
        return f"{error:.1%}"

    def predict(self, posterior: "Posterior", x: Any) -> np.ndarray:
        """The best guess for each point, as the user would write it."""
        return self.guesses(self.forecast(posterior, x))

    @abstractmethod
    def measure(self, posterior: "Posterior | None", x: Any, truth: Sequence) -> dict[str, float]:
        """The figures of a learning curve on a test set. With no posterior, nothing has been learnt."""
