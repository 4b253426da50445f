"""The rounds of a run: as one compiled `scan` where the model can be traced, and otherwise in Python."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Int, PyTree, Shaped

from ital_jax._compile import jit
from ital_jax._eager import take_rows
from ital_jax.loop._asking import ask
from ital_jax.loop._state import State, refitted, tell
from ital_jax.models import Posterior

Metric = Callable[[Posterior], PyTree]


class Trace(NamedTuple):
    """What happened in a run.

    Attributes:
        rows: The rows in the order in which they were labelled, the initial ones first.
        labels: Their answers.
        metrics: The metric after each round, stacked, or None. It is NaN until an untraceable model can be fitted.
        posterior: The model after the last round. `run_seeds` leaves it out.
    """

    rows: Int[Array, "calls"]
    labels: Shaped[Array, "calls ..."]
    metrics: PyTree
    posterior: Posterior | None


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Experiment:
    """The oracle's answers and the budget, as `run` describes them. Only the answers are traced."""

    answers: Shaped[Any, "pool ..."]
    calls: int = field(metadata={"static": True})
    batch: int = field(metadata={"static": True})
    metric: Metric | None = field(metadata={"static": True})


def play(state: State, experiment: Experiment, initial: Int[ArrayLike, "initial"]) -> Trace:
    """Label the initial rows of a state with no answers, and then ask and tell until the budget is spent."""
    return (_play_compiled if state.model.traceable else _play_in_python)(state, experiment, initial)


@jit()
def _play_compiled(state: State, experiment: Experiment, initial: Any) -> Trace:
    def repeat(state: State, size: int, rounds: int) -> tuple[State, PyTree]:
        return lax.scan(lambda state, _: _round(state, experiment, size), state, length=rounds)

    state, metrics = _label(state, experiment, initial), []
    for size, rounds in _schedule(experiment, len(initial)):
        state, values = repeat(state, size, rounds)
        metrics.append(values)
    return _trace(state, experiment, metrics)


def _play_in_python(state: State, experiment: Experiment, initial: Any) -> Trace:
    state, metrics = _label(state, experiment, initial), []
    for size, rounds in _schedule(experiment, len(initial)):
        for _ in range(rounds):
            state, value = _round(state, experiment, size)
            metrics.append(jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], value))
    if experiment.metric and metrics and metrics[-1] is None:
        raise ValueError("the run ended before two classes had a label, so there is no metric; give it more calls")
    unfitted = jax.tree.map(lambda leaf: jnp.full(leaf.shape, jnp.nan), metrics[-1:])
    return _trace(state, experiment, [unfitted[0] if value is None else value for value in metrics])


def _schedule(experiment: Experiment, labelled: int) -> list[tuple[int, int]]:
    """Each size of batch with its number of rounds: the full batches, and then a smaller one for what is left."""
    full, left = divmod(experiment.calls - labelled, experiment.batch)
    return [(size, rounds) for size, rounds in ((experiment.batch, full), (left, 1)) if size and rounds]


def _label(state: State, experiment: Experiment, rows: Any) -> State:
    return tell(state, rows, take_rows(experiment.answers, rows)) if len(rows) else refitted(state)


def _round(state: State, experiment: Experiment, size: int) -> tuple[State, PyTree]:
    state = _label(state, experiment, ask(state, size))
    return state, experiment.metric(state.posterior) if experiment.metric and state.fitted is not None else None


def _trace(state: State, experiment: Experiment, metrics: list[PyTree]) -> Trace:
    joined = jax.tree.map(lambda *parts: jnp.concatenate(parts), *metrics) if metrics else None
    return Trace(state.rows[: experiment.calls], state.labels[: experiment.calls], joined, state.posterior)
