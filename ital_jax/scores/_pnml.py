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
    """Γ(u) = Σ_y max_θ p(y | u, θ) (Theorem 7), from 1 to the number of classes."""
    return _of_likeliest(_normalizer, samples)


@jit()
def pnml_regret(samples: Target) -> Float[Array, "targets"]:
    """The minimax regret log Γ(u) (Theorem 7)."""
    return jnp.log(pnml_normalizer(samples))


@jit()
def pnml_predict(samples: Target) -> Float[Array, "targets classes"]:
    """The log-probabilities of the pNML learner, max_θ p(y | u, θ) / Γ(u) (Theorem 7)."""
    return _of_likeliest(jax.nn.log_softmax, samples)
