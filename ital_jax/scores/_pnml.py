"""The pNML learner over samples (Theorem 7)."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ital_jax._compile import jit, on_cpu
from ital_jax._numerics import sum_across, widen
from ital_jax._samples import Table, Target, check_samples
from ital_jax.scores._bounded import map_points
from ital_jax.scores._cpu import one_pass


def _normalizer(likeliest: Table) -> Float[Array, "points"]:
    """Γ(u) = Σ_y max_θ p(y | u, θ), from the logarithms of those maxima."""
    return sum_across(jnp.exp(likeliest))


def _of_likeliest(finish: Callable[[Table], Array], samples: Target) -> Array:
    """`finish` of log max_θ p(y | u, θ)."""
    check_samples(samples)
    plain = partial(map_points, lambda samples: finish(widen(samples).max(0)))
    return on_cpu(partial(one_pass.of_maximum, finish), plain)(samples).astype(samples.dtype)


@jit()
def pnml_normalizer(samples: Target) -> Float[Array, "targets"]:
    """Γ(u) = Σ_y max_θ p(y | u, θ) (Theorem 7), from 1 to the number of classes.

    Args:
        samples: Log-probabilities of the points' labels, under each sample.

    Returns:
        Γ at each point.

    Raises:
        ValueError: If the shapes are not `[samples, points, classes]`, or do not match.

    Examples:
        Two equally likely models agree on the first point, and disagree on the second:

        >>> import jax.numpy as jnp
        >>> pool = jnp.log(jnp.array([[[0.5, 0.5], [0.9, 0.1]], [[0.5, 0.5], [0.1, 0.9]]]))
        >>> [round(float(score), 2) for score in pnml_normalizer(pool)]
        [1.0, 1.8]
    """
    return _of_likeliest(_normalizer, samples)


@jit()
def pnml_regret(samples: Target) -> Float[Array, "targets"]:
    """The minimax regret log Γ(u) (Theorem 7).

    Args:
        samples: Log-probabilities of the points' labels, under each sample.

    Returns:
        The regret at each point, in nats.

    Raises:
        ValueError: If the shapes are not `[samples, points, classes]`, or do not match.
    """
    return jnp.log(pnml_normalizer(samples))


@jit()
def pnml_predict(samples: Target) -> Float[Array, "targets classes"]:
    """The log-probabilities of the pNML learner, max_θ p(y | u, θ) / Γ(u) (Theorem 7).

    Args:
        samples: Log-probabilities of the points' labels, under each sample.

    Returns:
        Normalised log-probabilities for each point.

    Raises:
        ValueError: If the shapes are not `[samples, points, classes]`, or do not match.
    """
    return _of_likeliest(jax.nn.log_softmax, samples)
