"""IAL's three ways to turn the target's normalisers into one number."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Float

from ital_jax._blocks import max_rows
from ital_jax._checks import check_name
from ital_jax._numerics import mean_down, safe_log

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
