"""A whole run against known answers: its arguments and their checks."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import ArrayLike, Int, PRNGKeyArray, Shaped

from ital_jax import models, parallel
from ital_jax._checks import check_count
from ital_jax._compile import jit
from ital_jax._eager import count_rows, is_traced
from ital_jax.loop._rounds import Experiment, Metric, Trace, play
from ital_jax.loop._state import State, check_classes, check_rows, init
from ital_jax.loop._threads import on_one_lapack_thread

_DEFAULT_CLASSES = 10  # A run has room for this many classes if its answers are traced and it is not told their number.

Start = tuple[PRNGKeyArray, Int[ArrayLike, "... initial"]]  # a seed's key and its initial rows


@on_one_lapack_thread
def run(
    key: PRNGKeyArray,
    model: Any,
    criterion: Any,
    pool: Shaped[ArrayLike, "pool ..."],
    target: Shaped[ArrayLike, "target ..."] | None,
    answers: Shaped[ArrayLike, "pool ..."],
    calls: int,
    *,
    batch: int = 1,
    initial: Int[ArrayLike, "initial"] | None = None,
    metric: Metric | None = None,
    **options: Any,
) -> Trace:
    """Ask and tell until `calls` rows are labelled. It is a pure function, for `jit`, `vmap` and `scan`.

    A model that is not traceable, such as scikit-learn's, takes the same steps in a Python loop.

    Args:
        key: The source of all randomness. `Learner(seed=s)` has `jax.random.key(s)`.
        model: Whatever `models.resolve` takes, such as "gp".
        criterion: Whatever `criteria.resolve` takes, such as "ual". None is the model's default.
        pool: The unlabelled points.
        target: Unlabelled points like those that matter, or None if the whole pool does.
        answers: The oracle's answer for each row: a class from 0, or -1 for irrelevant. Floats are a regression's
            numbers, with NaN for irrelevant.
        calls: The budget of answers, the initial ones included.
        batch: The rows asked for in each round. The last round may have fewer.
        initial: Rows that are labelled before the first round.
        metric: `posterior -> pytree`, recorded after each round. The posterior takes points like the pool's. Pass
            the same function each time, because a new one compiles the run again.
        **options: Those of `init`. If `answers` is traced, give `classes`; otherwise there is room for 10.

    Returns:
        The rows, their labels, the metrics and the last posterior.

    Raises:
        ValueError: If the shapes or the budget do not fit the pool, or as `init` does.

    Examples:
        >>> import jax, jax.numpy as jnp
        >>> from ital_jax import loop
        >>> pool = jnp.linspace(-1, 1, 50)[:, None]
        >>> answers = (pool[:, 0] > 0.3).astype(int)
        >>> accuracy = lambda posterior: (posterior.log_probs(pool).argmax(1) == answers).mean()
        >>> trace = loop.run(jax.random.key(0), "gp", "ual", pool, None, answers, calls=10, metric=accuracy)
        >>> trace.rows.shape, bool(trace.metrics[-1] > 0.9)
        ((10,), True)
    """
    experiment, initial = _experiment(pool, answers, calls, batch, initial, metric)
    if initial.ndim != 1:
        raise ValueError(f"initial must be a list of rows, not an array of the shape {initial.shape}")
    return play(_first_state(key, model, criterion, pool, target, experiment, options), experiment, initial)


@on_one_lapack_thread
def run_seeds(
    keys: PRNGKeyArray,
    model: Any,
    criterion: Any,
    pool: Shaped[ArrayLike, "pool ..."],
    target: Shaped[ArrayLike, "target ..."] | None,
    answers: Shaped[ArrayLike, "pool ..."],
    calls: int,
    *,
    batch: int = 1,
    initial: Int[ArrayLike, "initial"] | None = None,
    metric: Metric | None = None,
    **options: Any,
) -> Trace:
    """`run` for each of `keys`, with the seeds shared out among this host's devices. The data is prepared once.

    Args:
        keys: A key for each seed, as from `jax.random.split`.
        model: As in `run`.
        criterion: As in `run`.
        pool: As in `run`.
        target: As in `run`.
        answers: As in `run`.
        calls: As in `run`.
        batch: As in `run`.
        initial: Rows that are labelled first: one list, or one for each seed.
        metric: As in `run`.
        **options: As in `run`.

    Returns:
        A trace whose arrays have a leading axis of seeds, with no posterior.

    Raises:
        ValueError: If `keys` is not a list of keys, or as `run` does.

    Examples:
        >>> pool = jax.random.normal(jax.random.key(0), (40, 2))
        >>> run_seeds(jax.random.split(jax.random.key(1), 3), "linear", "random", pool, None, pool[:, 0], 5).rows.shape
        (3, 5)
    """
    keys = keys if jnp.issubdtype(keys.dtype, jax.dtypes.prng_key) else jax.random.wrap_key_data(keys)
    if keys.ndim != 1 or not len(keys):
        raise ValueError(f"keys must hold a key for each seed, as from jax.random.split; got the shape {keys.shape}")
    experiment, initial = _experiment(pool, answers, calls, batch, initial, metric)
    if initial.shape[:-1] not in ((), keys.shape):
        raise ValueError(f"initial must be one list of rows, or one for each of {len(keys)} seeds; got {initial.shape}")
    state = _first_state(keys[0], model, criterion, pool, target, experiment, options)
    starts = keys, jnp.broadcast_to(initial, (len(keys), initial.shape[-1]))
    if state.model.traceable:
        return parallel.shard(_play_seeds, 2, axis=0)(state, experiment, starts)
    traces = [_play_seed(state, experiment, start) for start in zip(*starts, strict=True)]
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *traces)


def _play_seed(state: State, experiment: Experiment, start: Start) -> Trace:
    key, initial = start
    return play(replace(state, key=key), experiment, initial)._replace(posterior=None)


@jit()
def _play_seeds(state: State, experiment: Experiment, starts: Start) -> Trace:
    """A CPU takes the seeds in turn, because under `vmap` each takes both sides of a branch and the longest loop."""
    play_seed = partial(_play_seed, state, experiment)
    return lax.map(play_seed, starts) if jax.default_backend() == "cpu" else jax.vmap(play_seed)(starts)


def _experiment(
    pool: Any, answers: Any, calls: int, batch: int, initial: Any, metric: Metric | None
) -> tuple[Experiment, Int[Any, "... initial"]]:
    """The checked arguments, and the initial rows as an array."""
    size = count_rows(pool)
    answers = jnp.asarray(answers) if is_traced(answers) else np.asarray(answers)
    if answers.shape[:1] != (size,) or answers.dtype.kind not in "biuf":
        raise ValueError(f"answers must be {size} numbers, one for each row; got {answers.dtype} {answers.shape}")
    initial = check_rows([] if initial is None else initial, size)
    check_count("calls", calls, max(initial.shape[-1], 1), size)
    check_count("batch", batch)
    return Experiment(answers, calls, batch, metric), initial


def _first_state(
    key: PRNGKeyArray, model: Any, criterion: Any, pool: Any, target: Any, experiment: Experiment, options: dict
) -> State:
    """The state before any fit. The answers decide the task and the classes, unless `options` does."""
    model, answers = models.resolve(model, pool), experiment.answers
    task = "multilabel" if answers.ndim == 2 else "regression" if answers.dtype.kind == "f" else model.tasks[0]
    options = {"task": task, "capacity": models.padded_size(experiment.calls)} | options
    check_count("capacity", options["capacity"], experiment.calls)
    if options["task"] != "regression":
        options["classes"] = _count_classes(answers, options.get("classes"))
    return init(key, model, criterion, pool, target, fit=False, **options)


def _count_classes(answers: Any, classes: int | None) -> int:
    """How many classes the run must have room for. Traced answers are checked against that when it runs."""
    if answers.ndim == 2:
        return answers.shape[1]
    if answers.dtype.kind == "f":
        raise ValueError("classes must be whole numbers, with -1 for irrelevant; got floats")
    if answers.dtype.kind == "b":
        return classes or 2
    if is_traced(answers):
        classes = classes or _DEFAULT_CLASSES
        jax.debug.callback(partial(check_classes, classes=classes), answers.max())
    else:
        classes = classes or max(int(answers.max()) + 1, 2)
        check_classes(answers, classes)
    return classes
