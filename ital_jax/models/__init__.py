"""One small adapter for each family of models, and the choice among them."""

from collections.abc import Callable
from functools import partial

import flax.linen as nn

from ital_jax import features, nets
from ital_jax._checks import check_name
from ital_jax.models._gp import GaussianProcess
from ital_jax.models._linear import LinearRegression
from ital_jax.models._manifold import Manifold
from ital_jax.models._network import Network, adam
from ital_jax.models._protocol import Answers, Measurements, Model, Points, Prepared, Regression, padded_size

__all__ = [
    "NAMED",
    "Answers",
    "GaussianProcess",
    "LinearRegression",
    "Manifold",
    "Measurements",
    "Model",
    "Network",
    "Points",
    "Prepared",
    "Regression",
    "adam",
    "padded_size",
    "resolve",
]

NAMED: dict[str, Callable[[], Model | Regression]] = {
    "manifold": Manifold,
    "mlp": lambda: Network(nets.MLP),
    "cnn": lambda: Network(nets.mnist_cnn),
    "resnet": lambda: Network(
        nets.ResNet18,
        batch=64,
        standardize=False,
        preprocess=features.normalize_images,
        pretrained=features.resnet18_variables,
    ),
    "resnet-frozen": lambda: Network(partial(nets.MLP, hidden=()), batch=64, preprocess=features.resnet18_features),
    "gp": GaussianProcess,
    "gp-nuts": lambda: GaussianProcess(inference="nuts"),
    "gp-svi": lambda: GaussianProcess(inference="svi"),
    "linear": LinearRegression,
}


def resolve(model: object, pool: Points) -> Model | Regression:
    """The model for a name, a Linen module or a model; or, for None, the default."""
    if model is None:
        model = "manifold"
    if isinstance(model, str):
        check_name("model", model, NAMED)
        if model == "cnn" and (pool.ndim not in (3, 4) or min(pool.shape[1:3]) < 16):
            raise ValueError(f"model 'cnn' needs images of 16 × 16 pixels or more, not {pool.shape[1:]}; try 'mlp'")
        return NAMED[model]()
    if isinstance(model, nn.Module):
        return Network(model)
    if not isinstance(model, Model | Regression):
        raise ValueError(f"a model needs the methods fit, log_probs, samples and embed; got {type(model).__name__}")
    return model
