"""What every kind of label provides."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from jaxtyping import ArrayLike, Bool, Float, Shaped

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

    @abstractmethod
    def check(self, label: Any) -> Hashable:
        """The label in the form in which it is kept. A `ValueError` says what is wrong with it."""

    @abstractmethod
    def encode(self, labels: Sequence[Hashable | None]) -> Shaped[np.ndarray, "labels ..."]:
        """The labels as a model sees them. None stands for irrelevant."""

    def can_fit(self, answers: "Answers") -> Bool[ArrayLike, ""]:
        """Whether these answers are enough for an ordinary model."""
        return True

    @abstractmethod
    def predict(self, posterior: "Posterior", x: Any) -> np.ndarray:
        """The best guess for each point, as the user would write it."""

    @abstractmethod
    def probabilities(self, posterior: "Posterior", x: Any) -> Float[np.ndarray, "points classes"]:
        """The probability of each of `classes`."""

    @abstractmethod
    def measure(self, posterior: "Posterior | None", x: Any, truth: Sequence) -> dict[str, float]:
        """The figures of a learning curve on a test set. With no posterior, nothing has been learnt."""
