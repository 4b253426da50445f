"""From what the user passes as `model=` to a model."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import ital_jax
from ital_jax import features
from ital_jax._checks import check_name
from ital_jax.models._foreign import NumPyro, Sampler
from ital_jax.models._gp import GaussianProcess
from ital_jax.models._linear import LinearRegression
from ital_jax.models._manifold import Manifold
from ital_jax.models._protocol import Model, Points, Regression


def _network(module: Any, **options: Any) -> Model:
    from ital_jax.models._network import Network  # Flax is slow to import, and the default model does not need it.

    return Network(module, **options)


NAMED: dict[str, Callable[[], Model | Regression]] = {
    "manifold": Manifold,
    "mlp": lambda: _network(ital_jax.nets.MLP),
    "cnn": lambda: _network(ital_jax.nets.mnist_cnn),
    "resnet": lambda: _network(
        ital_jax.nets.ResNet18,
        batch=64,
        standardize=False,
        preprocess=features.normalize_images,
        pretrained=features.resnet18_variables,
    ),
    "resnet-frozen": lambda: _network(
        partial(ital_jax.nets.MLP, hidden=()), batch=64, preprocess=features.resnet18_features
    ),
    "gp": GaussianProcess,
    "gp-nuts": lambda: GaussianProcess(inference="nuts"),
    "gp-svi": lambda: GaussianProcess(inference="svi"),
    "linear": LinearRegression,
}


def resolve(model: Any, pool: Points) -> Model | Regression:
    """The model for a name, a Linen module, a NumPyro model, a function that returns samples, or None."""
    model = "manifold" if model is None else model
    if isinstance(model, str):
        check_name("model", model, NAMED)
        if model == "cnn" and (pool.ndim not in (3, 4) or min(pool.shape[1:3]) < 16):
            raise ValueError(f"model 'cnn' needs images of 16 × 16 pixels or more, not {pool.shape[1:]}; try 'mlp'")
        return NAMED[model]()
    if "flax.linen" in sys.modules and isinstance(model, sys.modules["flax.linen"].Module):
        return _network(model)
    if isinstance(model, Model | Regression):
        return model
    if callable(model):
        required = sum(p.default is p.empty for p in inspect.signature(model).parameters.values())
        if required in (1, 2, 4):
            return Sampler(model) if required == 4 else NumPyro(model)
    raise ValueError(
        "a model is a name, a Linen module, a NumPyro model (x, y), a function (key, x_labelled, y, x), or an object "
        f"with fit, log_probs, samples and embed; got {type(model).__name__}"
    )
