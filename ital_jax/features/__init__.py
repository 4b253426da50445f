"""From users' data to numbers in which distance is meaningful."""

from ital_jax.features._cache import cached
from ital_jax.features._download import DownloadError
from ital_jax.features._gradients import gradient_histograms
from ital_jax.features._graph import Graph, neighbour_graph
from ital_jax.features._images import (
    RESNET18,
    from_pytorch,
    normalize_images,
    resnet18_features,
    resnet18_forward,
    resnet18_variables,
)
from ital_jax.features._language import choose_text_model
from ital_jax.features._pictures import DEFAULT_PICTURE_MODEL, PICTURE_MODELS, picture_features
from ital_jax.features._scaling import Block, Projection, column_units, principal_axes, project
from ital_jax.features._sparse import sparse_axes
from ital_jax.features._text import TextModel, sentence_features, text_model
from ital_jax.features._words import WordFeatures

__all__ = [
    "Block",
    "column_units",
    "RESNET18",
    "DownloadError",
    "Graph",
    "Projection",
    "cached",
    "from_pytorch",
    "gradient_histograms",
    "neighbour_graph",
    "normalize_images",
    "principal_axes",
    "project",
    "resnet18_features",
    "resnet18_forward",
    "resnet18_variables",
    "sentence_features",
    "DEFAULT_PICTURE_MODEL",
    "PICTURE_MODELS",
    "TextModel",
    "WordFeatures",
    "choose_text_model",
    "picture_features",
    "sparse_axes",
    "text_model",
]
