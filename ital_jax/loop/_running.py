"""A whole run against known answers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Int, PRNGKeyArray, PyTree, Shaped

from ital_jax import parallel
from ital_jax._checks import check_count
from ital_jax._compile import jit
from ital_jax._eager import count_rows, is_traced, take_rows
from ital_jax.loop._asking import ask
from ital_jax.loop._state import State, init, refitted, tell
from ital_jax.models import Posterior, padded_size, resolve

Metric = Callable[[Posterior], PyTree]

_UNSEEN_CLASSES = 10  # the classes that a run has room for, if its answers are traced and it is not told


class Trace(NamedTuple):
    """What happened in a run.

    Attributes:
        rows: The rows in the order in which they were labelled, the initial ones first.
        labels: Their answers.
        metrics: The metric after each round, stacked, or None.
        posterior: The model after the last round. `run_seeds` leaves it out.
    """

    rows: Int[Array, "calls"]
    labels: Shaped[Array, "calls ..."]
    metrics: PyTree
    posterior: Posterior | None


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
        metric: `posterior -> pytree`, recorded after each round. The posterior takes points like the pool's.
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
    state, play = _set_up(key, model, criterion, pool, target, answers, calls, batch, initial, metric, options)
    return play(state)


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

    The arguments are those of `run`, and `initial` may have a row for each seed. The results gain a leading axis.
    """
    state, play = _set_up(keys[0], model, criterion, pool, target, answers, calls, batch, initial, metric, options)
    starts = np.broadcast_to(play.args[1], (len(keys), play.args[1].shape[-1])) if not is_traced(initial) else initial
    if not state.model.traceable:
        traces = [_one_seed(state, play, seed) for seed in zip(keys, starts, strict=True)]  # type: ignore[arg-type]
        return jax.tree.map(lambda *leaves: jnp.stack(leaves), *traces)
    return parallel.shard(_many_seeds, 2, axis=0)(state, play, (keys, starts))


def _one_seed(state: State, play: Any, seed: tuple) -> Trace:
    return play.func(play.args[0], seed[1], replace(state, key=seed[0]))._replace(posterior=None)


@jit()
def _many_seeds(state: State, play: Any, seeds: tuple) -> Trace:
    """A CPU gains nothing from `vmap`, under which every seed takes both branches and the longest loop of any."""
    one = partial(_one_seed, state, play)
    return lax.map(one, seeds) if jax.default_backend() == "cpu" else jax.vmap(one)(seeds)


def _set_up(
    key: PRNGKeyArray,
    model: Any,
    criterion: Any,
    pool: Any,
    target: Any,
    answers: Any,
    calls: int,
    batch: int,
    initial: Any,
    metric: Metric | None,
    options: dict[str, Any],
) -> tuple[State, Any]:
    """The state before any fit, and a pytree that is the function from it to the trace."""
    answers, initial = (x if is_traced(x) else np.asarray(x) for x in (answers, [] if initial is None else initial))
    if answers.shape[:1] != (count_rows(pool),) or answers.dtype.kind not in "biuf":
        raise ValueError(
            f"answers must be {count_rows(pool)} numbers, one for each row; got {answers.dtype} {answers.shape}"
        )
    check_count("calls", calls, max(initial.shape[-1], 1), len(answers))
    check_count("batch", batch)
    model = resolve(model, pool)
    task = "multilabel" if answers.ndim == 2 else "regression" if answers.dtype.kind == "f" else model.tasks[0]
    options = {"task": task, "capacity": padded_size(calls)} | options
    if options["task"] != "regression":
        options["classes"] = _count_classes(answers, options.get("classes"))
    state = init(key, model, criterion, pool, target, fit=False, **options)
    play = _Player(calls, batch, metric, state.model.traceable)
    return state, jax.tree_util.Partial(play, answers, initial.astype(np.int32))


def _count_classes(answers: Any, classes: int | None) -> int:
    def check(highest: Any, classes: int) -> None:
        if np.max(highest) >= classes:
            raise ValueError(f"the label {np.max(highest)} needs classes={np.max(highest) + 1} or more")

    if answers.ndim == 2:
        return answers.shape[1]
    if not is_traced(answers):
        check(answers.astype(int), classes := classes or max(int(answers.max()) + 1, 2))
    elif classes is None:
        jax.debug.callback(partial(check, classes=(classes := _UNSEEN_CLASSES)), answers.max())
    return classes


class _Player(NamedTuple):
    """Plays the rounds. Equal players share one compilation."""

    calls: int
    batch: int
    metric: Metric | None
    traceable: bool

    def __call__(self, answers: Any, initial: Any, state: State) -> Trace:
        return (_compiled_play if self.traceable else _play)(self, answers, initial, state)


def _play(player: _Player, answers: Any, initial: Any, state: State) -> Trace:
    def play_round(state: State, size: int) -> tuple[State, PyTree]:
        rows = ask(state, size)
        state = tell(state, rows, take_rows(answers, rows))
        return state, player.metric(state.posterior) if player.metric and state.fitted is not None else None

    state = tell(state, initial, take_rows(answers, initial)) if len(initial) else refitted(state)
    rounds, rest = divmod(player.calls - len(initial), player.batch)
    sizes, recorded = [(player.batch, rounds)] * (rounds > 0) + [(rest, 1)] * (rest > 0), []
    for size, count in sizes:
        if player.traceable:
            state, values = lax.scan(lambda state, _: play_round(state, size), state, length=count)  # noqa: B023
            recorded.append(values)
        for _ in range(0 if player.traceable else count):
            state, value = play_round(state, size)
            recorded.append(jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], value))
    # Until an untraceable model can be fitted, it has no metric.
    missing = jax.tree.map(lambda leaf: jnp.full(leaf.shape, jnp.nan), recorded[-1]) if recorded else None
    recorded = [missing if values is None else values for values in recorded]
    metrics = jax.tree.map(lambda *parts: jnp.concatenate(parts), *recorded) if recorded else None
    return Trace(state.rows[: player.calls], state.labels[: player.calls], metrics, state.posterior)


_compiled_play = jit("player")(_play)
