"""A label is a measurement."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from jaxtyping import Float

from ital_jax.likelihoods._base import Likelihood

if TYPE_CHECKING:
    from ital_jax.models import Posterior


@dataclass(frozen=True)
class Numbers(Likelihood):
    """Labels are finite numbers. A model sees them as they are, and NaN for irrelevant."""

    task = "regression"
    hint = "a number"

    def declaring(self, classes: Sequence) -> NoReturn:
        raise ValueError("a regression has no classes")

    def check(self, label: Any) -> Hashable:
        if not isinstance(label, int | float) or not np.isfinite(label):
            raise ValueError("a regression needs a finite number, IRRELEVANT or SKIP")
        return label

    def encode(self, labels: Sequence[Hashable | None]) -> Float[np.ndarray, "labels"]:
        return np.array(labels, float)

    def probabilities(self, posterior: "Posterior", x: Any) -> NoReturn:
        raise ValueError("a regression has no classes; use predict")

    def predict(self, posterior: "Posterior", x: Any) -> np.ndarray:
        return np.asarray(posterior.mean(x), float)

    def measure(self, posterior: "Posterior | None", x: Any, truth: Sequence) -> dict[str, float]:
        errors = np.nan if posterior is None else self.predict(posterior, x) - truth
        return {"rmse": float(np.sqrt(np.mean(np.square(errors))))}
