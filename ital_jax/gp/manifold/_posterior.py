"""The regression on the graph: its fit, its predictions and its samples."""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, ScalarLike

from ital_jax._blocks import block_values, map_blocks
from ital_jax._compile import jit
from ital_jax._numerics import matmul
from ital_jax.gp._kernels import Points, matern
from ital_jax.gp._sampling import prior_draws

NEIGHBOURS = 7
Nodes = Float[Array, "nodes nodes"]  # the graph's kernel, with a unit diagonal

# The first of each is the default, and the others must earn their place.
SHARES, _LENGTHSCALES, _NOISES = (0.4, 0.1, 0.8), (1.25, 0.5, 3.0), (0.03, 0.3)
_DEPARTURE = 3.0  # nats of evidence that each departure from a default costs
_JUDGED = 256  # the most labels whose evidence is weighed
SHARPNESS = 4.5  # of the softmax over z-scores, before calibration
RELEVANCE_NOISE = 0.1
BLOCK = 1024


class Columns(NamedTuple):
    """Fixed points, with their graph kernel against every node."""

    x: Points
    graph: Float[Array, "nodes points"]


class Regression(NamedTuple):
    """With k the kernel against the answers, the mean is k · weights and the variance 1 − |root k|²."""

    weights: Float[Array, "answers outputs"]
    root: Float[Array, "answers answers"]


class Posterior(NamedTuple):
    """What `fit` finds: one regression for the classes, and one for the relevance."""

    answers: Columns
    settings: Float[Array, "3"]  # the graph's share, the length scale and the noise
    labels: Regression
    relevance: Regression
    seen: Bool[Array, "classes"]
    offsets: Float[Array, "classes"]
    sharpness: Float[Array, ""]


class View(NamedTuple):
    """The posterior at some points. `deviation` includes the noise."""

    mean: Float[Array, "points classes"]
    deviation: Float[Array, "points"]
    projection: Float[Array, "points answers"]
    relevance: Float[Array, "points"]


def coordinates(x: Float[Any, "points features"]) -> Points:
    """The points without their place in the graph."""
    return x[:, : -2 * NEIGHBOURS - 1]


def _interpolate(x: Points, at_nodes: Float[Array, "nodes values"]) -> Float[Array, "points values"]:
    nodes, weights = jnp.split(x[:, -2 * NEIGHBOURS - 1 : -1], 2, axis=1)
    return sum(
        (weights[:, i, None] * at_nodes[nodes[:, i].astype(int)] for i in range(NEIGHBOURS)), jnp.zeros((), x.dtype)
    )


@jit()
def columns(nodes: Nodes, x: Points) -> Columns:
    """Points against which others will be set many times, such as the references of `ual`."""
    return Columns(x, _interpolate(x, nodes).T)


def prior_covariance(settings: Array, x: Points, fixed: Columns) -> Float[Array, "points fixed"]:
    smooth = matern(settings[1], 1 - settings[0], 1.5)(coordinates(x), coordinates(fixed.x))
    return settings[0] * _interpolate(x, fixed.graph) + smooth


def _cholesky(gram: Array, noise: ScalarLike, where: Array) -> Array:
    return jnp.linalg.cholesky(
        jnp.where(where[:, None] & where, gram, 0) + jnp.diag(jnp.where(where, jnp.asarray(noise, gram.dtype), 1))
    )


def _regress(gram: Array, values: Array, noise: ScalarLike, where: Array) -> Regression:
    root = solve_triangular(_cholesky(gram, noise, where), jnp.diag(where.astype(gram.dtype)), lower=True)
    return Regression(matmul(root.T, matmul(root, values)), root)


def _likeliest_settings(answers: Columns, one_hot: Array, shares: tuple[float, ...]) -> Array:
    """The choice with the highest marginal likelihood, the labels' scale being fitted too."""
    rows = jnp.argsort(~one_hot.any(1))[:_JUDGED]
    answers, one_hot = Columns(answers.x[rows], answers.graph[:, rows]), one_hot[rows]
    where, choices = one_hot.any(1), jnp.array(list(itertools.product(shares, _LENGTHSCALES, _NOISES)), one_hot.dtype)
    # Labels of one class say nothing about the kernel, and many classes are not independent evidence.
    weight = jnp.clip(one_hot.any(0).sum() - 1, 0, 3)

    def evidence(settings: Array) -> Array:
        cholesky = _cholesky(prior_covariance(settings, answers.x, answers), settings[2], where)
        misfit = (solve_triangular(cholesky, one_hot, lower=True) ** 2).sum()
        return -weight * (where.sum() * jnp.log(misfit + 1e-6) / 2 + jnp.log(cholesky.diagonal()).sum())

    return choices[(lax.map(evidence, choices) - _DEPARTURE * (choices != choices[0]).sum(1, choices.dtype)).argmax()]


def _calibrate(labels: Regression, one_hot: Array) -> Array:
    """The sharpness that best predicts each label from the others, among classes that have others."""
    counted = matmul(one_hot, one_hot.sum(0)) > 1
    precision = jnp.maximum((labels.root**2).sum(0), 1e-6)[:, None]
    z = (one_hot - labels.weights / precision) * jnp.sqrt(precision)
    steps = jnp.linspace(-3, 3, 31, dtype=z.dtype)
    log_probs = jax.nn.log_softmax(SHARPNESS * jnp.exp(steps / 2)[:, None, None] * z, where=one_hot.any(0))
    fit = log_probs.sum((1, 2), where=(one_hot > 0) & counted[:, None]) - steps**2 / 2
    return SHARPNESS * jnp.exp(steps[fit.argmax()] / 2)


@jit("classes", "shares")
def fit(
    nodes: Nodes,
    x: Points,
    y: Int[Array, "answers"],
    where: Bool[Array, "answers"],
    classes: int,
    target: Points,
    shares: tuple[float, ...] = SHARES,
) -> Posterior:
    """The posterior given the rows in `where`, whose `y` is a class, or -1 for irrelevant.

    The evidence chooses the graph's share of the kernel among `shares`, with the length scale and the noise.
    """
    answers, one_hot = columns(nodes, x), jax.nn.one_hot(jnp.where(where, y, -1), classes, dtype=x.dtype)
    settings, relevant, seen = _likeliest_settings(answers, one_hot, shares), one_hot.any(1), one_hot.any(0)
    gram = prior_covariance(settings, x, answers)
    labels = _regress(gram, one_hot, settings[2], relevant)
    relevance = _regress(gram, (relevant - x[:, -1])[:, None], RELEVANCE_NOISE, where)
    # A class's first label can claim too much of the target. This evens the classes out, and fades as labels arrive.
    claims = matmul(prior_covariance(settings, target, answers), labels.weights).mean(0)
    offsets = claims * seen.sum() / jnp.maximum(relevant.sum(), 1)
    return Posterior(answers, settings, labels, relevance, seen, offsets, _calibrate(labels, one_hot))


def view(posterior: Posterior, x: Points) -> View:
    k = prior_covariance(posterior.settings, x, posterior.answers)
    projection = matmul(k, posterior.labels.root.T)
    deviation = jnp.sqrt(jnp.maximum(1 - (projection**2).sum(1), 0) + posterior.settings[2])
    relevance = jnp.clip(x[:, -1] + matmul(k, posterior.relevance.weights)[:, 0], 0, 1)
    return View(matmul(k, posterior.labels.weights) - posterior.offsets, deviation, projection, relevance)


def class_log_probs(posterior: Posterior, at: View, sharpness: ScalarLike) -> Array:
    return jax.nn.log_softmax(sharpness * at.mean / at.deviation[:, None], where=posterior.seen)


@jit()
def predict(posterior: Posterior, x: Points) -> tuple[Float[Array, "points classes"], Float[Array, "points"]]:
    """The log-probabilities of the classes, and the chance of being relevant."""

    def block(x: Points, posterior: Posterior) -> tuple[Array, Array]:
        at = view(posterior, x)
        return class_log_probs(posterior, at, posterior.sharpness), at.relevance

    return map_blocks(block, x, posterior, size=block_values(BLOCK))


@jit("n")
def samples(
    key: PRNGKeyArray, posterior: Posterior, node_root: Nodes, x: Points, n: int
) -> Float[Array, "n points classes"]:
    """Log-probabilities under `n` draws of the latents, by Matheron's rule. `node_root` is a root of `Nodes`."""
    (share, lengthscale, noise), root, count = posterior.settings, posterior.labels.root, n * len(posterior.seen)
    keys, both = jax.random.split(key, 3), jnp.vstack([posterior.answers.x, x])
    prior = prior_draws(keys[0], matern(lengthscale, 1 - share, 1.5), coordinates(both), count, 512)
    prior += jnp.sqrt(share) * _interpolate(
        both, matmul(node_root, jax.random.normal(keys[1], (len(node_root), count), x.dtype))
    )
    observed = prior[: len(root)] + jnp.sqrt(noise) * jax.random.normal(keys[2], (len(root), count), x.dtype)
    at = view(posterior, x)
    errors = (prior[len(root) :] - matmul(at.projection, matmul(root, observed))).reshape(len(x), n, -1).swapaxes(0, 1)
    # The softmax of the prediction is the argmax under Gumbel noise, whose deviation is 1.28 over the sharpness.
    logits = (posterior.sharpness * at.mean + 1.28 * errors) / jnp.sqrt(noise)
    return jax.nn.log_softmax(logits, where=posterior.seen)
