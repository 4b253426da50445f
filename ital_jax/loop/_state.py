"""The state of a run: how it begins, and how answers change it."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, Bool, Int, PRNGKeyArray, Shaped

from ital_jax import criteria, likelihoods, models
from ital_jax._checks import check_count, check_name
from ital_jax._compile import is_tracing
from ital_jax._eager import count_rows, is_traced, namespace, take_rows
from ital_jax.features import Block
from ital_jax.loop._threads import on_one_lapack_thread
from ital_jax.models import Answers, Points

TARGET_SIZE = 100


class Plan(NamedTuple):
    """The choices of a run that are no arrays.

    Attributes:
        likelihood: What a label is.
        criterion: How rows are picked.
        candidates: How many random rows are scored in a round.
        joint: Whether a batch is chosen jointly, or is the best rows alone.
        starts_cold: Whether the criterion is used even before there are two classes.
    """

    likelihood: likelihoods.Likelihood
    criterion: criteria.Criterion
    candidates: int
    joint: bool
    starts_cold: bool


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class State:
    """A run so far. It is a pytree whose shapes never change.

    Attributes:
        key: The source of all randomness.
        model: The prepared model.
        pool: The pool, as the model has encoded it.
        target: The target, likewise.
        encode: Encodes other points alike.
        rows: The log of answers: the row of each. Only the first `count` are filled.
        labels: Their labels.
        count: How many answers there are.
        free: The rows that may be asked for.
        fitted: The model's state, or None until it can be fitted.
    """

    plan: Plan = field(metadata={"static": True})
    key: PRNGKeyArray
    model: models.Model
    pool: Points
    target: Points
    encode: Callable[[Any], Points]
    rows: Int[Any, "capacity"]
    labels: Shaped[Any, "capacity ..."]
    count: Int[Any, ""]
    free: Bool[Any, "pool"]
    fitted: Any = None

    @property
    def answers(self) -> Answers:
        """The answers so far, padded to the log's capacity."""
        where = np.arange(len(self.rows)) < self.count
        return Answers(take_rows(self.pool, self.rows), self.labels, where, self.plan.likelihood.outputs)

    @property
    def posterior(self) -> models.Posterior:
        """The fitted model. It takes points like those of the pool that `init` was given."""
        return models.Posterior(
            self.model, self.fitted, self.encode, self.plan.likelihood.codes, self.plan.likelihood.exclusive
        )

    @property
    def is_ready(self) -> Bool[Any, ""]:
        """Whether the answers are enough for the criterion."""
        answers, fewest = replace(self, pool=()).answers, self.model.fewest_labels
        has_enough = answers.labelled.sum() >= fewest if fewest else True
        return self.plan.starts_cold or has_enough & self.plan.likelihood.can_fit(answers)


def init(
    key: PRNGKeyArray,
    model: Any,
    criterion: Any,
    pool: Shaped[ArrayLike, "pool ..."],
    target: Shaped[ArrayLike, "target ..."] | None = None,
    *,
    capacity: int = 64,
    classes: int = 2,
    task: str | None = None,
    candidates: int | None = None,
    joint: bool = True,
    blocks: tuple[Block, ...] = (),
    fit: bool = True,
    never_traced: bool = False,
) -> State:
    """A run with no answers.

    Args:
        key: The source of all randomness.
        model: Whatever `models.resolve` takes, such as "gp".
        criterion: Whatever `criteria.resolve` takes, such as "ual". None is the model's default.
        pool: The unlabelled points.
        target: Unlabelled points like those that matter. By default, 100 random rows of the pool.
        capacity: The most answers that the run can hold.
        classes: Labels count from 0 up to one less than this.
        task: "classification", "regression" or "multilabel". By default, the model's first.
        candidates: How many random rows to score in each round. By default the model decides.
        joint: Whether a batch is chosen jointly, where the criterion allows.
        blocks: If the pool is an encoded table, its `Schema.blocks`.
        fit: Whether to fit the model now, so that the state has its final shapes, as `scan` needs.
        never_traced: Promises that the state will not be passed through `jit` or `scan`. The model may then change its
            shapes, and encode the rows of a large pool only when they are read.

    Returns:
        The state.

    Raises:
        ValueError: If the model, the criterion and the task do not go together.

    Examples:
        >>> import jax, jax.numpy as jnp
        >>> from ital_jax import loop
        >>> pool = jnp.linspace(-1, 1, 50)[:, None]
        >>> state = loop.init(jax.random.key(0), "gp", "ual", pool)
        >>> rows = loop.ask(state, 2)
        >>> state = loop.tell(state, rows, pool[rows, 0] > 0)
        >>> int(state.count)
        2
    """
    model = models.resolve(model, pool)
    task = task or model.tasks[0]
    check_name(f"task for {type(model).__name__}", task, model.tasks)
    if model.avoids_junk and not is_traced(pool, target):
        model = models.WithRelevance(model)
    model = model.for_setting(models.Setting(task, blocks, target is not None, never_traced))
    likelihood, size = likelihoods.for_task(task).including(range(classes)), count_rows(pool)
    criterion = criterion or model.criterion
    candidates = candidates if candidates is not None else model.candidates or size
    check_count("candidates", candidates)
    check_count("capacity", capacity)
    plan = Plan(likelihood, criteria.resolve(criterion, model, task), candidates, joint, criterion in model.starts_cold)
    if target is None:
        target = take_rows(pool, np.random.default_rng(0).permutation(size)[:TARGET_SIZE])
    # Inside a user's `jit`, data that has values is still prepared at once, and only once.
    with jax.ensure_compile_time_eval() if is_tracing() and not is_traced(pool, target) else nullcontext():
        pool, target, encode, prepared_model = models.Prepared(*model.prepare(pool, target)).as_pytree()
        model = models.resolve(prepared_model or model)
        target = model.widen_target(pool, target)
    log = np.zeros(capacity, np.int32), likelihood.encode([None] * capacity), np.int32(0)
    state = State(plan, key, model, pool, target, encode, *log, np.ones(size, bool))
    return refitted(state) if fit else state


def tell(state: State, rows: Int[ArrayLike, "batch"], labels: Shaped[ArrayLike, "batch ..."]) -> State:
    """The state with these answers added, and the model refitted. A class of -1, or a number of NaN, is irrelevant.

    Args:
        state: The run so far.
        rows: Rows of the pool.
        labels: An answer for each.

    Returns:
        The new state.

    Raises:
        ValueError: If the log is full, or a row or a class is out of range. Traced values cannot be checked.
    """
    xp = namespace(state, rows, labels)
    rows, labels = check_rows(rows, len(state.free)), namespace(labels).asarray(labels)
    if rows.ndim != 1 or labels.shape != (len(rows), *state.labels.shape[1:]):
        raise ValueError(f"tell needs a list of rows and a label for each; got shapes {rows.shape} and {labels.shape}")
    if not is_traced(state.count) and state.count + len(rows) > len(state.rows):
        raise ValueError(f"the run has room for {len(state.rows)} answers; give init a larger capacity")
    if state.plan.likelihood.codes and not is_traced(labels):
        check_classes(labels, state.plan.likelihood.outputs)
    labels = labels.astype(state.labels.dtype)

    def put(array: Any, places: Any, values: Any) -> Any:
        if xp is not np:
            return xp.asarray(array).at[places].set(values)
        array = np.array(array)
        array[places] = values
        return array

    places = state.count + np.arange(len(rows), dtype=np.int32)
    log = {"rows": put(state.rows, places, rows), "labels": put(state.labels, places, labels)}
    return refitted(replace(state, **log, count=state.count + np.int32(len(rows)), free=put(state.free, rows, False)))


def check_rows(rows: Any, pool_size: int) -> Int[Any, "... rows"]:
    """The rows as an array, or a `ValueError` unless they are rows of the pool. JAX would clamp them in silence."""
    rows = namespace(rows).atleast_1d(namespace(rows).asarray(rows))
    is_outside = not is_traced(rows) and rows.dtype.kind in "iu" and ((rows < 0) | (rows >= pool_size)).any()
    if rows.size and (rows.dtype.kind not in "iu" or is_outside):
        raise ValueError(f"rows are whole numbers from 0 to {pool_size - 1}; got {rows}")
    return rows.astype(np.int32)


def check_classes(labels: ArrayLike, classes: int) -> None:
    """Raise a `ValueError` unless the labels are whole numbers below `classes`."""
    labels = np.asarray(labels, float)
    if (labels != labels.round()).any():
        raise ValueError('a class is a whole number, or -1 for irrelevant; for measurements, pass task="regression"')
    if (highest := int(labels.max(initial=0))) >= classes:
        raise ValueError(f"the label {highest} needs classes={highest + 1} or more")


def with_answers(state: State, rows: Int[np.ndarray, "answers"], labels: Shaped[np.ndarray, "answers ..."]) -> State:
    """The state with this whole log in place of its own, at one of a few capacities. The model is not refitted.

    Args:
        state: The run so far.
        rows: Rows of the pool.
        labels: An answer for each.

    Returns:
        The new state.
    """
    padded = Answers(np.asarray(rows, np.int32), labels, outputs=state.plan.likelihood.outputs).padded()
    return replace(state, rows=padded.x, labels=padded.y, count=np.int32(len(rows)))


def refitted(state: State) -> State:
    """The state with the model fitted to its log. `state.fitted` is None, or a fit to the first few of the answers.

    Args:
        state: The run so far.

    Returns:
        The new state.
    """
    model, answers = state.model, state.answers
    if not model.traceable:  # Such a model sees no padding, and need not cope with too few classes.
        if not (state.is_ready or model.starts_cold):
            return replace(state, fitted=None)
        rows, labels = np.asarray(state.rows)[: state.count], np.asarray(state.labels)[: state.count]
        answers = Answers(take_rows(state.pool, rows), labels, None, answers.outputs)

    def fit() -> Any:
        return model.fit(state.key, answers) if state.fitted is None else model.refit(state.key, answers, state.fitted)

    # A model that is not JAX's may have good use for the threads.
    return replace(state, fitted=on_one_lapack_thread(fit)() if model.traceable else fit())
