"""The learnt kernel: a sum of views, two of which weigh each column."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ital_jax._compile import jit
from ital_jax._numerics import matmul
from ital_jax.gp.manifold._geometry import Anchors, Places, interpolate, matern, squared_gaps

VIEWS = ("graph", "geometry", "smooth", "linear", "constant")


class Points(NamedTuple):
    """Points as the default model sees them.

    Attributes:
        places: Where they lie in the pool's geometry.
        values: Their features. Each column of the user's has a variance of about 1, however many features it has.
        ranks: The same, but with each number replaced by its standardised rank in the pool.
    """

    places: Places
    values: Float[Array, "points features"]
    ranks: Float[Array, "points features"]


class Layout(NamedTuple):
    """The column that each feature belongs to, and the variance of each column. It is 0 for padding."""

    column: Int[Any, "features"]
    variance: Float[Any, "columns"]


class Hyperparameters(NamedTuple):
    """The kernel's parameters. Its variance is 1 on average.

    Attributes:
        views: The variance of each of `VIEWS`.
        noise: The variance of a label about the latent function.
        lengthscale: That of the smooth kernel on the geometry's coordinates.
        smooth: Each feature's inverse length scale in the smooth view.
        linear: Each feature's scale in the linear view.
        ranked: How far each feature is its rank, and not its value.
        power: The power of the Yeo-Johnson transform of numeric labels.
        roughness: The share of the smooth view that is a Matérn kernel. The rest is an RBF kernel.
    """

    views: Float[Array, "views"]
    noise: Float[Array, ""]
    lengthscale: Float[Array, ""]
    smooth: Float[Array, "features"]
    linear: Float[Array, "features"]
    ranked: Float[Array, "features"]
    power: Float[Array, ""]
    roughness: Float[Array, ""]


class Fixed(NamedTuple):
    """Points against which many others will be set."""

    points: Points
    anchors: Anchors


def features(hyper: Hyperparameters, x: Points) -> Float[Array, "points features"]:
    """Each feature, part of the way from its value to its rank."""
    return x.values + hyper.ranked * (x.ranks - x.values)


def combine(hyper: Hyperparameters, a: Points, b: Points, graph: Array, gaps: Array) -> Float[Array, "a b"]:
    """The kernel, given the two parts that no hyperparameter changes: the graph's, and the squared gaps."""
    left, right = features(hyper, a), features(hyper, b)
    apart = squared_gaps(left * hyper.smooth, right * hyper.smooth)
    smooth = hyper.roughness * matern(apart) + (1 - hyper.roughness) * jnp.exp(-apart / 2)
    linear = matmul(left * hyper.linear**2, right.T)
    views = (graph, matern(gaps, hyper.lengthscale), smooth, linear, 1)
    return sum((share * view for share, view in zip(hyper.views, views, strict=True)), jnp.zeros((), graph.dtype))


def covariance(hyper: Hyperparameters, x: Points, fixed: Fixed) -> Float[Array, "points fixed"]:
    """The prior covariance.

    Args:
        hyper: The kernel's parameters, as from `learn`.
        x: The points.
        fixed: Some other points, with their anchors.

    Returns:
        A row for each of `x`, and a column for each of `fixed`.
    """
    gaps = squared_gaps(x.places.coordinates, fixed.points.places.coordinates)
    return combine(hyper, x, fixed.points, interpolate(x.places, fixed.anchors.graph), gaps)


def variance(hyper: Hyperparameters, x: Points) -> Float[Array, "points"]:
    """The prior variance."""
    linear = hyper.views[VIEWS.index("linear")]
    return hyper.views.sum() - linear + linear * ((features(hyper, x) * hyper.linear) ** 2).sum(1)


@jit(stored=True)
def column_shares(hyper: Hyperparameters, layout: Layout) -> Float[Array, "columns"]:
    """How much of the learnt views' variation each column explains.

    Args:
        hyper: The kernel's parameters, as from `learn`.
        layout: The columns to which the features belong.

    Returns:
        Shares that sum to 1.
    """
    smooth, linear = hyper.views[VIEWS.index("smooth")], hyper.views[VIEWS.index("linear")]

    def by_column(scales: Array) -> Array:
        return jnp.maximum(jax.ops.segment_max(scales**2, layout.column, len(layout.variance)), 0) * layout.variance

    stretch = 2 * by_column(hyper.smooth)  # Each column's part of the mean squared distance.
    varies = smooth * (1 - matern(stretch.sum()))
    explained = varies * stretch / (stretch.sum() + 1e-12) + linear * by_column(hyper.linear)
    return explained / (explained.sum() + 1e-12)
