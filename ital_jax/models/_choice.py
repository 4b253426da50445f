"""From what the user passes as `model=` to a model. This is the one place that looks at what an object has."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Float

import ital_jax
from ital_jax import features
from ital_jax._checks import check_name
from ital_jax.models._answers import Answers, Points
from ital_jax.models._base import Model
from ital_jax.models._default import Manifold
from ital_jax.models._foreign import NumPyro, Sampler, Trainer
from ital_jax.models._gp import GaussianProcess
from ital_jax.models._linear import LinearRegression

DEFAULT = "manifold"


def _network(module: Any, **options: Any) -> Model:
    from ital_jax.models._network import Network  # Flax is slow to import, and the default model does not need it.

    return Network(module, **options)


NAMED: dict[str, Callable[[], Model]] = {
    "manifold": Manifold,
    "mlp": lambda: _network(ital_jax.nets.MLP),
    "cnn": lambda: _network(ital_jax.nets.mnist_cnn, augment=ital_jax.nets.warp),
    "resnet": lambda: _network(
        ital_jax.nets.ResNet18,
        batch=64,
        standardize=False,
        preprocess=features.normalize_images,
        pretrained=features.resnet18_variables,
    ),
    "resnet-frozen": lambda: _network(
        partial(ital_jax.nets.MLP, hidden=()), batch=64, preprocess=features.resnet18_features, has_features=True
    ),
    "gp": GaussianProcess,
    "gp-nuts": lambda: GaussianProcess(inference="nuts"),
    "gp-svi": lambda: GaussianProcess(inference="svi"),
    "linear": LinearRegression,
}


def resolve(model: Any, pool: Points = None) -> Model:
    """The model for whatever the user passes.

    Args:
        model: None for the default; one of `NAMED`; a `Model`; a scikit-learn estimator; a Linen, NNX or PyTorch
            module; a NumPyro model `(x, y)`; a function `(key, x_labelled, y)` that returns a function from points to
            samples, or `(key, x_labelled, y, x)` that returns samples; or an object with some of `Model`'s members.
        pool: If it is given, a named model is checked against its shape.

    Returns:
        The model.

    Raises:
        ValueError: If it is none of those.
    """
    model = DEFAULT if model is None else model
    if isinstance(model, Model):
        return model
    if isinstance(model, str):
        check_name("model", model, NAMED)
        if model == "cnn" and pool is not None and (len(np.shape(pool)) not in (3, 4) or min(np.shape(pool)[1:3]) < 16):
            raise ValueError(f"model 'cnn' needs images of 16 × 16 pixels or more, not {np.shape(pool)[1:]}; try 'mlp'")
        return NAMED[model]()
    if _is_instance(model, "flax.linen", "Module"):
        return _network(model)
    if _is_instance(model, "flax.nnx", "Module"):
        return _network(
            ital_jax.models.as_linen(model), standardize=False
        )  # Its weights may suit the inputs as they are.
    if _is_instance(model, "torch.nn", "Module"):
        return ital_jax.models.Torch(model)
    if _is_instance(model, "sklearn.base", "BaseEstimator") and not hasattr(model, "samples"):
        return ital_jax.models.Estimator(model)
    if isinstance(model, type):
        raise ValueError(f"the model is a class; pass an instance, such as {model.__name__}()")
    if hasattr(model, "fit") and (hasattr(model, "samples") or hasattr(model, "mean")):
        return _adapted(model)
    if callable(model):
        required = sum(p.default is p.empty for p in inspect.signature(model).parameters.values())
        if required in (1, 2, 3, 4):
            return Sampler(model) if required == 4 else Trainer(model) if required == 3 else NumPyro(model)
    raise ValueError(
        "a model is a name, a scikit-learn estimator, a Flax or PyTorch module, a NumPyro model (x, y), a function "
        f"(key, x_labelled, y) or (key, x_labelled, y, x), or has fit and samples; got {type(model).__name__}"
    )


def class_probabilities(classifier: Any, x: Any) -> Float[np.ndarray, "points classes"]:
    """A scikit-learn classifier's probabilities, or else the softmax of its scores, or else its bare predictions."""
    if hasattr(classifier, "predict_proba"):
        return classifier.predict_proba(x)
    if hasattr(classifier, "decision_function"):
        scores = classifier.decision_function(x)
        scores = np.stack([np.zeros_like(scores), scores], 1) if scores.ndim == 1 else scores
        return np.exp(scores - np.logaddexp.reduce(scores, 1, keepdims=True))
    return (classifier.predict(x)[:, None] == classifier.classes_).astype(float)


def _is_instance(value: Any, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the user has not."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _adapted(theirs: Any) -> Model:
    """A `Model` with the members that this object has, and the defaults for the others."""
    names = (name for name in vars(Model) if not name.startswith("_") and hasattr(theirs, name))
    members = {name: property(lambda _, name=name: getattr(theirs, name)) for name in names}  # type: ignore[misc]
    if not hasattr(theirs, "samples"):

        def fit(_: Model, key: Any, answers: Answers) -> Any:
            return theirs.fit(key, answers.relevant())

        members |= {"tasks": ("regression",), "fit": fit}  # type: ignore[dict-item]
    return type(type(theirs).__name__, (Model,), members)()
