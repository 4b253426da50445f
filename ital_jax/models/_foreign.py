"""Users' own functions as models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ital_jax.models._answers import Answers, Points, padded_size
from ital_jax.models._base import FromSamples


@dataclass(frozen=True)
class Trainer(FromSamples):
    """A function `(key, x_labelled, y)`, called once a round, that returns a function `x -> samples`.

    `y` counts from 0. The samples are log-probabilities `[samples, points, classes]`, of the same models for any `x`.
    """

    function: Callable[[PRNGKeyArray, Points, np.ndarray], Callable[[Points], Any]]
    keeps_numbers = True

    def fit(self, key: PRNGKeyArray, answers: Answers) -> Callable[[Points], Any]:
        predict = self.function(key, *answers.relevant())
        if not callable(predict):
            raise ValueError(f"a model (key, x_labelled, y) must return a function of x, not {type(predict).__name__}")
        return predict

    def samples(self, key: PRNGKeyArray, state: Callable[[Points], Any], x: Points) -> Array:
        return jnp.asarray(state(x))


@dataclass(frozen=True)
class Sampler(FromSamples):
    """A function `(key, x_labelled, y, x) -> [samples, points, classes]` of log-probabilities, with `y` from 0.

    It is called for the target, for each block of candidates and for a batch's shortlist. `Trainer` fits only once.
    """

    function: Callable[[PRNGKeyArray, Points, np.ndarray, Points], Any]
    keeps_numbers = True

    def fit(self, key: PRNGKeyArray, answers: Answers) -> Answers:
        return answers.relevant()

    def samples(self, key: PRNGKeyArray, state: Answers, x: Points) -> Array:
        return jnp.asarray(self.function(key, state.x, state.y, x))


@dataclass(frozen=True)
class NumPyro(FromSamples):
    """A NumPyro model `(x, y)` that observes `y` at one Bernoulli or Categorical site, under NUTS.

    Its latent variables must not depend on the number of rows.

    Attributes:
        model: The function.
        draws: How many draws to keep.
        warmup: The steps that adapt the sampler.
    """

    model: Callable[[Array, Array], Any]
    draws: int = 200
    warmup: int = 300
    keeps_numbers = True

    def fit(self, key: PRNGKeyArray, answers: Answers) -> dict[str, Array]:
        answers = answers.relevant()
        rows = np.arange(padded_size(len(answers.y)))
        return self._infer(key, *(part[rows % len(answers.y)] for part in answers), rows < len(answers.y))

    def samples(self, key: PRNGKeyArray, state: dict[str, Array], x: Points) -> Array:
        return self._predict(state, x)

    @cached_property
    def _infer(self) -> Callable:
        from numpyro.infer import MCMC, NUTS
        from numpyro.primitives import Messenger

        def masked(x: Array, y: Array, where: Array) -> None:
            class MaskPadding(Messenger):
                def process_message(self, message: dict) -> None:
                    if message["type"] == "sample" and message["value"] is y:
                        message["fn"] = message["fn"].mask(where)

            with MaskPadding():
                self.model(x, y)

        def infer(key: PRNGKeyArray, *data: Array) -> dict[str, Array]:
            chain = MCMC(NUTS(masked), num_warmup=self.warmup, num_samples=self.draws, progress_bar=False)
            with jax.default_matmul_precision("highest"):
                chain.run(key, *data)
            return chain.get_samples()

        return jax.jit(infer)

    @cached_property
    def _predict(self) -> Callable:
        from numpyro import handlers

        def predict(draw: dict[str, Array], x: Array) -> Array:
            y = jnp.zeros(len(x), int)
            # Deterministic sites were recorded at the labelled rows, and must be computed anew.
            model = handlers.substitute(
                self.model, substitute_fn=lambda site: draw.get(site["name"]) if site["type"] == "sample" else None
            )
            for site in handlers.trace(model).get_trace(x, y).values():
                if site["value"] is y and site["fn"].has_enumerate_support:
                    return site["fn"].log_prob(site["fn"].enumerate_support()).T
            raise ValueError("the NumPyro model must pass y as obs= to a Bernoulli or Categorical site")

        return jax.jit(jax.vmap(predict, (0, None)))


@dataclass(frozen=True, eq=False)
class Stored(FromSamples):
    """Samples that are already drawn, `[samples, points, classes]`, in memory or on disk. A point is its number.

    The points of `target`, if it is given, are numbered from -1 down.
    """

    values: Any
    target: Any = None
    starts_cold = ("entropy", "bald", "epig", "dial")

    def fit(self, key: PRNGKeyArray, answers: Answers) -> tuple:
        return ()

    def samples(self, key: PRNGKeyArray, state: tuple, x: Points) -> Array:
        rows = x[:, 0]
        if rows[0] < 0:
            return jnp.asarray(self.target[:, ~rows])
        return jnp.asarray(self.values[:, slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows])
