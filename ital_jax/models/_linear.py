"""Linear regression as a model: labels are numbers, and picks are an optimal design."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ital_jax import features, linear, parallel
from ital_jax.models._protocol import Measurements, Points, Prepared, padded_size

_RIDGES = np.geomspace(1e-6, 10, 15)
_INTERCEPT = 10.0  # A large constant feature is all but free of the ridge.


class Fit(NamedTuple):
    x: Points
    ridge: float
    offset: float
    weights: np.ndarray


@dataclass(frozen=True)
class LinearRegression:
    """Bayesian linear regression with an intercept, on scaled features. By default the evidence chooses the ridge."""

    ridge: float | None = None
    criterion: str = "V"

    @property
    def criteria(self) -> dict[str, Callable[..., Array]]:
        def score(criterion: str, state: Fit, pool: Points, target: Points) -> Array:
            return parallel.shard(linear.score, axis=0)(pool, criterion, target, state.ridge, labelled=state.x)

        return {criterion: partial(score, criterion) for criterion in linear.CRITERIA}

    @property
    def batches(self) -> dict[str, Callable[..., Array]]:
        def design(criterion: str, state: Fit, pool: Points, target: Points, n: int, where: np.ndarray) -> Array:
            return linear.design(pool, n, criterion, target, state.ridge, labelled=state.x, where=where)

        return {criterion: partial(design, criterion) for criterion in linear.CRITERIA}

    def prepare(self, pool: Points, target: Points) -> Prepared:
        project = features.project(pool)._replace(clip=np.inf)  # A clipped feature would bend the line.

        def encode(x: Points) -> Points:
            return np.pad(project(x), ((0, 0), (0, 1)), constant_values=_INTERCEPT)

        return Prepared(encode(pool), encode(target), encode)

    def fit(self, key: PRNGKeyArray, answers: Measurements) -> Fit:
        offset = float(answers.y.mean()) if len(answers.y) else 0.0
        ridge = self.ridge or _likeliest_ridge(answers.x, answers.y - offset)
        extra = padded_size(len(answers.y)) - len(answers.y)
        x, y = np.pad(answers.x, ((0, extra), (0, 0))), np.pad(answers.y - offset, (0, extra))
        return Fit(x, ridge, offset, np.asarray(linear.fit(x, y, ridge).mean, float))

    def mean(self, state: Fit, x: Points) -> Float[np.ndarray, "points"]:
        return state.offset + x @ state.weights


def _likeliest_ridge(x: Points, y: np.ndarray) -> float:
    """The ridge with the highest marginal likelihood, the noise being fitted too. Few labels keep it near 0.01."""
    if len(y) < 3 or not y.any():
        return 1e-2
    directions, values, _ = np.linalg.svd(x[:, :-1] - x[:, :-1].mean(0, dtype=float), full_matrices=False)
    along, spreads = directions.T @ y, 1 + values**2 / _RIDGES[:, None]
    residual = (along**2 / spreads).sum(1) + ((y - directions @ along) ** 2).sum()
    loss = (len(y) - 1) * np.log(residual) + np.log(spreads).sum(1) + (np.log(_RIDGES / 1e-2) / 3) ** 2
    return float(_RIDGES[loss.argmin()])
