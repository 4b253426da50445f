"""The default model."""

from ital_jax.models._default._model import Manifold

__all__ = ["Manifold"]
