"""From users' data to numbers in which distance is meaningful."""

from ital_jax.features._gradients import gradient_histograms
from ital_jax.features._graph import Graph, neighbour_graph
from ital_jax.features._images import (
    from_pytorch,
    normalize_images,
    resnet18_features,
    resnet18_forward,
    resnet18_variables,
)
from ital_jax.features._scaling import Projection, project
from ital_jax.features._tables import table_encoder
from ital_jax.features._text import sentence_features

__all__ = [
    "Graph",
    "Projection",
    "from_pytorch",
    "gradient_histograms",
    "neighbour_graph",
    "normalize_images",
    "project",
    "resnet18_features",
    "resnet18_forward",
    "resnet18_variables",
    "sentence_features",
    "table_encoder",
]
