"""Linear regression as a model: labels are numbers, and picks are an optimal design."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ital_jax import features, linear
from ital_jax._compile import jit
from ital_jax._eager import namespace
from ital_jax._linalg import svd
from ital_jax._numerics import matmul
from ital_jax.models._answers import Answers, Points
from ital_jax.models._base import Model, Prepared, Regression, Setting

_RIDGES = np.geomspace(1e-6, 10, 15, dtype=np.float32)
_USUAL_RIDGE = 1e-2
_INTERCEPT = 10.0  # A large constant feature is all but free of the ridge.


class Fit(NamedTuple):
    """`posterior` is that of the labels less `offset`, in units of `scale`. Rows of `x` without a label are zeros."""

    x: Points
    ridge: Any
    posterior: linear.Posterior
    offset: Any
    scale: Any


@dataclass(frozen=True)
class LinearRegression(Regression):
    """Bayesian linear regression with an intercept, on scaled features.

    Attributes:
        ridge: By default, the marginal likelihood chooses it.
        criterion: One of `linear.CRITERIA`.
        draws: Samples for the criteria that have no closed form.
    """

    ridge: float | None = None
    criterion: str = "V"
    draws: int = 100
    setting: Setting = Setting()

    traceable = True
    arrays = ("ridge",)

    @property
    def criteria(self) -> dict[str, Callable[..., Array]]:
        def score(criterion: str, state: Fit, pool: Points, target: Points) -> Array:
            return linear.score(pool, criterion, target, state.ridge, labelled=state.x)

        return {criterion: partial(score, criterion) for criterion in linear.CRITERIA}

    @property
    def batches(self) -> dict[str, Callable[..., Array]]:
        def design(criterion: str, state: Fit, pool: Points, target: Points, n: int, where: np.ndarray) -> Array:
            return linear.design(pool, n, criterion, target, state.ridge, labelled=state.x, where=where)

        return {criterion: partial(design, criterion) for criterion in linear.CRITERIA}

    def for_setting(self, setting: Setting) -> Model:
        return replace(self, setting=setting)

    def prepare(self, pool: Points, target: Points) -> Prepared:
        project = features.project(pool, scaled=bool(self.setting.blocks))
        encode = jax.tree_util.Partial(_with_intercept, project._replace(clip=np.inf))  # Clipping would bend the line.
        return Prepared(encode(pool), encode(target), encode)

    def fit(self, key: PRNGKeyArray, answers: Answers) -> Fit:
        answers = answers.padded()
        y, offset, scale = answers.standardized()
        return Fit(*_fit(answers.x, y, answers.labelled, self.ridge), offset, scale)

    def mean(self, state: Fit, x: Points) -> Float[Any, "points"]:
        return state.offset + state.scale * (x @ namespace(state, x).asarray(state.posterior.mean))

    def samples(self, key: PRNGKeyArray, state: Fit, x: Points) -> Array:
        mean, root, noise = state.posterior
        weights = mean + jnp.sqrt(noise) * matmul(jax.random.normal(key, (self.draws, len(mean)), mean.dtype), root.T)
        means = state.offset + state.scale * matmul(weights, x.T)
        return jnp.stack([means, jnp.full_like(means, state.scale**2 * noise)], 2)


def _with_intercept(project: features.Projection, x: Points) -> Points:
    x = project(x)
    return namespace(x).pad(x, ((0, 0), (0, 1)), constant_values=_INTERCEPT)


@jit()
def _fit(x: Array, y: Array, where: Array, ridge: Any) -> tuple[Array, Array, linear.Posterior]:
    """The noise is fitted, and with no `ridge`, so is that, by the marginal likelihood. Few labels keep it usual."""
    x, count = x * where[:, None], where.sum()
    centred = (x[:, :-1] - x[:, :-1].sum(0) / jnp.maximum(count, 1)) * where[:, None]
    directions, values, _ = svd(centred)
    ridges = _RIDGES if ridge is None else jnp.reshape(ridge, 1)
    along, spreads = matmul(y, directions), 1 + values**2 / ridges[:, None]
    residual = (along**2 / spreads).sum(1) + ((y - matmul(directions, along)) ** 2).sum() + 1e-12
    misfit = (count - 1) * jnp.log(residual) + jnp.log(spreads).sum(1)
    best = (jnp.where((count > 2) & y.any(), misfit, 0) + (jnp.log(ridges / _USUAL_RIDGE) / 3) ** 2).argmin()
    ridge, noise = jnp.asarray(ridges)[best], jnp.where(count > 2, residual[best] / (count - 1), 1)
    return x, ridge, linear.fit(x, y, ridge, noise)
