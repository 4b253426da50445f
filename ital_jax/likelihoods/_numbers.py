"""A label is a measurement."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from jaxtyping import Float

from ital_jax import estimates
from ital_jax.likelihoods._base import Likelihood

if TYPE_CHECKING:
    from ital_jax.models import Posterior


@dataclass(frozen=True)
class Numbers(Likelihood):
    """Labels are finite numbers. A model sees them as they are, and NaN for irrelevant."""

    task = "regression"
    hint = "a number"
    error_name = "RMSE"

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

    def forecast(self, posterior: "Posterior", x: Any) -> Float[np.ndarray, "points 2"]:
        return np.asarray(posterior.moments(x), float)

    def guesses(self, forecast: Float[np.ndarray, "points 2"]) -> np.ndarray:
        return forecast[:, 0]

    def doubts(self, forecast: Float[np.ndarray, "points 2"]) -> Float[np.ndarray, "points"]:
        return forecast[:, 1] + 1e-30

    def losses(self, guesses: Sequence, labels: Sequence) -> Float[np.ndarray, "points"]:
        return np.square(np.asarray(guesses, float) - np.asarray(labels, float))

    def surprises(self, forecast: Float[np.ndarray, "points 2"], labels: Sequence) -> Float[np.ndarray, "points"]:
        squared = self.losses(forecast[:, 0].tolist(), labels) / self.doubts(forecast)
        return squared / (squared + 3**2)  # A half is three standard deviations.

    def error(self, left_out_doubts: np.ndarray, losses: np.ndarray, doubts: np.ndarray, weights: np.ndarray) -> Any:
        return estimates.root_mean_square(left_out_doubts, losses, doubts, weights)

    def show_error(self, error: float) -> str:
        return f"{float(f'{error:.3g}'):,g}"

    def measure(self, posterior: "Posterior | None", x: Any, truth: Sequence) -> dict[str, float]:
        errors = np.nan if posterior is None else self.predict(posterior, x) - truth
        return {"rmse": float(np.sqrt(np.mean(np.square(errors))))}
