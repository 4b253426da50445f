"""The default model's GP: any number of outputs under one covariance, with a kernel that is learnt from the labels.

The kernel is a sum of views of the data. Two follow the pool's own geometry, and need no labels: one on its neighbour
graph, and a smooth one on its leading components. Two more, a smooth and a linear one, weigh each column as the
evidence says. `docs/default-model.md` explains the whole.
"""

from ital_jax.gp.manifold._evidence import learn, unwarp, warp
from ital_jax.gp.manifold._geometry import Anchors, Nodes, Places, anchor, geometry_covariance
from ital_jax.gp.manifold._kernel import (
    VIEWS,
    Fixed,
    Hyperparameters,
    Layout,
    Points,
    column_shares,
    covariance,
)
from ital_jax.gp.manifold._posterior import EXACT, Marginals, Posterior, errors, fit, inverse_root, marginals
from ital_jax.gp.manifold._relevance import Relevance, fit_relevance, prior_relevance, relevance, relevance_before
from ital_jax.gp.manifold._tuning import FOR_NUMBERS, Tuning
from ital_jax.gp.manifold._variance import References, batch_by_variance, variance_reduction

__all__ = [
    "EXACT",
    "FOR_NUMBERS",
    "VIEWS",
    "Anchors",
    "Fixed",
    "Hyperparameters",
    "Layout",
    "Marginals",
    "Nodes",
    "Places",
    "Points",
    "Posterior",
    "References",
    "Relevance",
    "Tuning",
    "anchor",
    "batch_by_variance",
    "column_shares",
    "covariance",
    "errors",
    "fit",
    "fit_relevance",
    "geometry_covariance",
    "inverse_root",
    "learn",
    "marginals",
    "prior_relevance",
    "relevance",
    "relevance_before",
    "unwarp",
    "variance_reduction",
    "warp",
]
