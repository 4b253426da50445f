"""The pool's own geometry, which needs no labels: where a point lies in it, and two kernels that follow it."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, ScalarLike

from ital_jax._compile import jit
from ital_jax._numerics import matmul, sum_across

Nodes = Float[Array, "nodes nodes"]  # the kernel between the graph's nodes, with a unit diagonal

_GRAPH_SHARE, LENGTHSCALE = 0.4, 1.25  # of the fixed kernel; see `Tuning.views`


class Places(NamedTuple):
    """Where points lie in the pool's geometry.

    Attributes:
        coordinates: The pool's leading components, in units of a typical distance.
        nodes: Each point's nearest nodes of the graph.
        weights: The point is this mixture of those nodes, which has a variance of 1.
        prior_relevance: Its chance of being relevant, before any answer.
    """

    coordinates: Float[Array, "points components"]
    nodes: Int[Array, "points neighbours"]
    weights: Float[Array, "points neighbours"]
    prior_relevance: Float[Array, "points"]


class Anchors(NamedTuple):
    """Points against which many others will be set, with their graph kernel against every node."""

    places: Places
    graph: Float[Array, "nodes points"]


def interpolate(places: Places, at_nodes: Float[Array, "nodes values"]) -> Float[Array, "points values"]:
    """Values at the nodes, carried to the points."""
    terms = [places.weights[:, i, None] * at_nodes[places.nodes[:, i]] for i in range(places.nodes.shape[1])]
    return sum(terms[1:], terms[0])


@jit(stored=True)
def anchor(nodes: Nodes, places: Places) -> Anchors:
    """These points with their graph kernel against every node, so that many others can be set against them.

    Args:
        nodes: The kernel between the graph's nodes.
        places: Where the points lie in the pool's geometry.

    Returns:
        The anchors.
    """
    return Anchors(places, lax.optimization_barrier(interpolate(places, nodes)).T)  # Fused, it would read columns.


def squared_gaps(a: Float[Array, "a features"], b: Float[Array, "b features"]) -> Float[Array, "a b"]:
    """Squared distances between points that lie near the origin."""
    return sum_across(a * a)[:, None] + sum_across(b * b) - matmul(a, 2 * b.T)


def matern(squared_distance: Array, lengthscale: ScalarLike = 1.0) -> Array:
    """The Matérn kernel with ν = 3/2."""
    r = jnp.sqrt(3 * jnp.maximum(squared_distance, 1e-12)) / lengthscale
    return (1 + r) * jnp.exp(-r)


def geometry_covariance(places: Places, anchors: Anchors) -> Float[Array, "points anchors"]:
    """A fixed mixture of the kernel on the graph and the smooth one, with a unit diagonal.

    Args:
        places: Where the points lie in the pool's geometry.
        anchors: What `anchor` returns for some other points.

    Returns:
        A row for each point, and a column for each anchor.
    """
    smooth = matern(squared_gaps(places.coordinates, anchors.places.coordinates), LENGTHSCALE)
    return _GRAPH_SHARE * interpolate(places, anchors.graph) + (1 - _GRAPH_SHARE) * smooth
