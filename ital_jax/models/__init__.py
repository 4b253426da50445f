"""One small adapter for each family of models, and the choice among them."""

from typing import TYPE_CHECKING

from ital_jax._lazy import lazy_names
from ital_jax.models._choice import NAMED, resolve
from ital_jax.models._foreign import NumPyro, Sampler, Stored
from ital_jax.models._gp import GaussianProcess
from ital_jax.models._linear import LinearRegression
from ital_jax.models._manifold import Manifold
from ital_jax.models._protocol import (
    Answers,
    FromSamples,
    Measurements,
    Model,
    Points,
    Prepared,
    Regression,
    padded_size,
)

if TYPE_CHECKING:
    from ital_jax.models._network import Network, adam

__all__ = [
    "NAMED",
    "Answers",
    "FromSamples",
    "GaussianProcess",
    "LinearRegression",
    "Manifold",
    "Measurements",
    "Model",
    "Network",
    "NumPyro",
    "Points",
    "Prepared",
    "Regression",
    "Sampler",
    "Stored",
    "adam",
    "padded_size",
    "resolve",
]

__getattr__ = lazy_names(__name__, {"Network": "_network", "adam": "_network"})
