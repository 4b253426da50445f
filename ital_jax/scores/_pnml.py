"""The pNML learner over samples (Theorem 7), and IAL's ways to turn its normalisers into one number."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ital_jax._blocks import max_rows
from ital_jax._checks import check_name
from ital_jax._compile import differentiate_as, jit
from ital_jax._numerics import mean_down, safe_log, sum_across, widen
from ital_jax.scores._samples import Target, check_samples, summarize

# IAL's three forms differ in what they take of each target point's normaliser, and in how they combine those.
_REDUCTIONS: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "mean_log": (safe_log, mean_down),  # (4.7)
    "mean": (jnp.asarray, mean_down),  # (4.6)
    "max": (jnp.asarray, max_rows),  # the slides
}


def reduction_steps(reduction: str) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
    check_name("reduction", reduction, _REDUCTIONS)
    return _REDUCTIONS[reduction]


def reduce_target(normalizers: Float[Array, "targets rows"], reduction: str) -> Float[Array, "rows"]:
    """One number for the whole target."""
    each, combine = reduction_steps(reduction)
    return combine(each(normalizers))


def _of_likeliest(finish: Callable[[Array], Array], samples: Target) -> Array:
    """`finish` of log max_θ p(y | u, θ)."""
    check_samples(samples)
    return differentiate_as(
        lambda samples: finish(widen(samples).max(0)),
        lambda samples: summarize(samples, lambda _, log_p: log_p, finish, maximum=True),
    )(samples).astype(samples.dtype)


@jit()
def pnml_normalizer(samples: Target) -> Float[Array, "targets"]:
    """Γ(u) = Σ_y max_θ p(y | u, θ) (Theorem 7), from 1 to the number of classes."""
    return _of_likeliest(lambda log_p: sum_across(jnp.exp(log_p)), samples)


@jit()
def pnml_regret(samples: Target) -> Float[Array, "targets"]:
    """The minimax regret log Γ(u) (Theorem 7)."""
    return jnp.log(pnml_normalizer(samples))


@jit()
def pnml_predict(samples: Target) -> Float[Array, "targets classes"]:
    """The log-probabilities of the pNML learner, max_θ p(y | u, θ) / Γ(u) (Theorem 7)."""
    return _of_likeliest(jax.nn.log_softmax, samples)
