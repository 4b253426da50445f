"""Models: the base class, a fitted model as a value, and one small adapter for each family."""

from typing import TYPE_CHECKING

from ital_jax._lazy import lazy_names
from ital_jax.models._answers import Answers, Points, padded_size
from ital_jax.models._base import Certain, FromSamples, Given, Model, Prepared, Regression, Setting
from ital_jax.models._checking import check_samples
from ital_jax.models._choice import DEFAULT, NAMED, resolve
from ital_jax.models._contract import check_model
from ital_jax.models._default import Manifold
from ital_jax.models._foreign import NumPyro, Sampler, Stored, Trainer
from ital_jax.models._gp import GaussianProcess
from ital_jax.models._linear import LinearRegression
from ital_jax.models._posterior import Posterior
from ital_jax.models._relevance import WithRelevance

if TYPE_CHECKING:
    from ital_jax.models._network import Network, adam
    from ital_jax.models._nnx import as_linen
    from ital_jax.models._sklearn import Estimator
    from ital_jax.models._torch import Torch as Torch

__all__ = [
    "DEFAULT",
    "NAMED",
    "Answers",
    "Certain",
    "Estimator",
    "FromSamples",
    "GaussianProcess",
    "Given",
    "LinearRegression",
    "Manifold",
    "Model",
    "Network",
    "NumPyro",
    "Points",
    "Posterior",
    "Prepared",
    "Regression",
    "Sampler",
    "Setting",
    "Stored",
    "WithRelevance",
    "Trainer",
    "adam",
    "as_linen",
    "check_model",
    "check_samples",
    "padded_size",
    "resolve",
]

# `Torch` is not in `__all__`, because torch is optional.
__getattr__ = lazy_names(
    __name__,
    {"Network": "_network", "adam": "_network", "as_linen": "_nnx", "Estimator": "_sklearn", "Torch": "_torch"},
)
