"""Running a search for a halfspace: against a simulated oracle inside JAX, or against a real one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ital_jax import channels
from ital_jax._checks import check_count, check_name
from ital_jax._compile import jit
from ital_jax._numerics import matmul
from ital_jax.separators._pivoted import Pivoted
from ital_jax.separators._successive import Successive, Vector
from ital_jax.separators._threshold import Channel, thesis_level

Search = Pivoted | Successive

_MOST_DIMENSIONS = 4096  # The default rule holds a square frame.


@jit("dim", "budget", "rule")
def start(
    key: PRNGKeyArray, dim: int, budget: int, transition: Channel | None = None, *, rule: str = "pivoted"
) -> Search:
    """A search for a halfspace, before any answer.

    Args:
        key: The source of randomness.
        dim: The number of dimensions.
        budget: The most answers, which must be at least twice `dim`.
        transition: `transition[v, y]` is P(y | v). If it is None, it is learnt from the answers.
        rule: "pivoted", or "thesis" for Algorithm 1 as printed.

    Returns:
        A search with the pure steps `query()`, `update(y)` and `normal()`.

    Raises:
        ValueError: If the budget is too small, or the rule cannot use the channel.
    """
    check_name("rule", rule, ("pivoted", "thesis"))
    check_count("dim", dim, 1, _MOST_DIMENSIONS if rule == "pivoted" else None)
    check_count(f"the budget for {dim} dimensions", budget, 2 * dim)
    if transition is not None:
        transition = transition.astype(jnp.result_type(transition, 1.0))
        if transition.ndim != 2 or len(transition) != 2:
            raise ValueError(f"the transition matrix needs a row for v = 0 and for v = 1; got {transition.shape}")
    if rule == "pivoted":
        return Pivoted.start(key, dim, budget, transition)
    if transition is None or transition.shape != (2, 2):
        raise ValueError("the thesis's rule needs a known 2 × 2 transition matrix")
    return Successive.start(dim, budget, transition)


@jit("calls")
def play(key: PRNGKeyArray, search: Search, normal: Vector, transition: Channel, calls: int) -> Search:
    """Play a search against a simulated oracle (3.3).

    Args:
        key: The source of randomness.
        search: What `start` returns.
        normal: The true halfspace's normal.
        transition: The channel through which the answers come.
        calls: How many answers to give.

    Returns:
        The search after them.
    """

    def step(search: Search, chance: Array) -> tuple[Search, None]:
        clean = (matmul(normal, search.query()) > 0).astype(int)
        return search.update((jnp.cumsum(transition[clean])[:-1] <= chance).sum()), None

    return lax.scan(step, search, jax.random.uniform(key, (calls,), normal.dtype))[0]


def _question(search: Search) -> Array:
    """The next query, then whether the search is over: one array is one transfer from the device."""
    return jnp.append(search.query(), search.finished)


@partial(jax.jit, donate_argnums=0)
def _answer(search: Search, y: int) -> tuple[Search, Array]:
    search = search.update(y)
    return search, _question(search)


def learn_halfspace(
    oracle: Callable[[np.ndarray], Any],
    dim: int,
    budget: int,
    transition: ArrayLike | None = None,
    *,
    rule: str = "pivoted",
    seed: int = 0,
) -> Float[np.ndarray, "dim"]:
    """Find a halfspace by asking a noisy oracle about points of our own choosing. It works in float64.

    The clean label is v = 1 where w · x > 0.

    Args:
        oracle: From a point to its answer y.
        dim: The number of dimensions.
        budget: The most answers, which must be at least twice `dim`.
        transition: `transition[v, y]` is P(y | v). If it is not given, answers must be 0 or 1 with p + q < 1, and p and
            q are learnt from them.
        rule: "pivoted", or "thesis" for Algorithm 1 as printed.
        seed: The source of randomness.

    Returns:
        The unit normal w.

    Raises:
        ValueError: If the budget is too small, the channel carries nothing, or an answer is none of its outputs.

    Examples:
        >>> normal = learn_halfspace(lambda x: int(3 * x[0] + 4 * x[1] > 0), dim=2, budget=60)
        >>> normal.round(2).tolist()
        [0.6, 0.8]
    """
    with jax.enable_x64():
        channel = None if transition is None else _check_channel(np.asarray(transition, float), rule)
        search = start(jax.random.key(seed), dim, budget, channel, rule=rule)
        question = jax.jit(_question)(search)
    outputs = range(2 if channel is None else channel.shape[1])
    for _ in range(budget):
        values = np.array(question)
        if values[-1]:
            break
        y = oracle(values[:-1])  # The oracle runs under the caller's own JAX settings.
        if np.ndim(y) or y not in outputs:
            raise ValueError(f"the oracle answered {y!r}, but the channel's outputs are 0 to {outputs[-1]}")
        with jax.enable_x64():
            search, question = _answer(search, int(y))
    with jax.enable_x64():
        return np.array(jax.jit(type(search).normal)(search))


def _check_channel(transition: np.ndarray, rule: str) -> np.ndarray:
    channels.check_transition(transition)
    if len(transition) == 2 and np.allclose(transition[0], transition[1]):
        raise ValueError("the channel carries no information: both rows of the transition matrix are the same")
    if rule == "thesis" and transition.shape == (2, 2) and not 0 < thesis_level(jnp.asarray(transition)) < 1:
        raise ValueError("the thesis's quantile (p − ½) / (p + q − 1) is outside (0, 1) here; use the default rule")
    return transition
