"""One step of training on a padded set of labelled examples."""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray, PyTree, ScalarLike

from ital_jax._compile import jit
from ital_jax._eager import is_traced
from ital_jax.nets._modules import MLP, ConvNet
from ital_jax.nets._sampling import Inputs, mode, to_log_probs

Augmentation = Callable[[PRNGKeyArray, Inputs], Inputs]


class TrainState(NamedTuple):
    """A network in training.

    Attributes:
        variables: Its weights and statistics.
        optimizer: The optimiser's state.
        step: How many steps it has taken.
    """

    variables: PyTree
    optimizer: optax.OptState
    step: Int[Array, ""]


@jit("module", "optimizer")
def init(key: PRNGKeyArray, module: nn.Module, optimizer: optax.GradientTransformation, x: Inputs) -> TrainState:
    """A new network for inputs like `x`.

    Args:
        key: The source of randomness.
        module: A Linen module that maps a batch to logits.
        optimizer: An Optax optimiser.
        x: The inputs.

    Returns:
        Its variables, and the optimiser's state.
    """
    variables = module.init(key, x[:1], **mode(module, False))
    return TrainState(variables, optimizer.init(variables["params"]), jnp.array(0, jnp.int32))


@jit("module", "optimizer", "batch", "augment")
def train_step(
    key: PRNGKeyArray,
    module: nn.Module,
    optimizer: optax.GradientTransformation,
    state: TrainState,
    x: Inputs,
    y: Int[Array, "points"],
    *,
    batch: int = 64,
    classes: ScalarLike | None = None,
    augment: Augmentation | None = None,
) -> TrainState:
    """One step on a random batch. One key serves every step.

    Args:
        key: The source of randomness.
        module: A Linen module that maps a batch to logits.
        optimizer: An Optax optimiser.
        state: The network so far.
        x: The inputs.
        y: Their classes. Rows with -1 are padding.
        batch: The examples in a step.
        classes: Outputs from this one on are ruled out. By default, none is.
        augment: `(key, examples) -> examples`, such as `warp`. It changes each batch before the network sees it.

    Returns:
        The network after the step.
    """
    batch_key, dropout_key = jax.random.split(jax.random.fold_in(key, state.step))
    counts = jnp.cumsum(y >= 0)
    # Evenly spaced draws with random offsets show a small set's examples equally often.
    draws = (jnp.arange(batch) + jax.random.uniform(batch_key, (batch,), jnp.float32)) / batch * counts[-1]
    rows = jnp.searchsorted(counts, jnp.minimum(draws.astype(int) + 1, counts[-1]), method="compare_all")
    examples = x[rows] if augment is None else augment(jax.random.fold_in(batch_key, 1), x[rows])

    def loss(params: PyTree) -> tuple[Array, PyTree]:
        logits, statistics = module.apply(
            {**state.variables, "params": params},
            examples,
            rngs={"params": dropout_key},
            mutable=["batch_stats"],
            **mode(module, True),
        )
        return -jnp.take_along_axis(to_log_probs(logits, classes), y[rows, None], 1).mean(), statistics

    params = state.variables["params"]
    gradient, statistics = jax.grad(loss, has_aux=True)(params)
    updates, optimizer_state = optimizer.update(gradient, state.optimizer, params)
    variables = {**state.variables, **statistics, "params": optax.apply_updates(params, updates)}
    return TrainState(variables, optimizer_state, state.step + 1)


@jit("module", "optimizer", "batch", "augment")
def _train_in_one_call(
    key: PRNGKeyArray,
    module: nn.Module,
    optimizer: optax.GradientTransformation,
    state: TrainState,
    x: Inputs,
    y: Int[Array, "points"],
    steps: ScalarLike,
    batch: int,
    classes: ScalarLike | None,
    augment: Augmentation | None,
) -> TrainState:
    def step(_: Array, state: TrainState) -> TrainState:
        return train_step(key, module, optimizer, state, x, y, batch=batch, classes=classes, augment=augment)

    return jax.lax.fori_loop(0, steps, step, state)


def train(
    key: PRNGKeyArray,
    module: nn.Module,
    optimizer: optax.GradientTransformation,
    state: TrainState,
    x: Float[ArrayLike, "points ..."],
    y: Int[ArrayLike, "points"],
    steps: Any,
    *,
    batch: int = 64,
    classes: ScalarLike | None = None,
    augment: Augmentation | None = None,
) -> TrainState:
    """`steps` calls of `train_step`.

    Only this package's networks loop inside XLA. Others may use `lax.conv`, whose gradient is 90 times slower there on
    the CPU.

    Args:
        key: The source of randomness.
        module: A Linen module that maps a batch to logits.
        optimizer: An Optax optimiser.
        state: The network so far.
        x: The inputs.
        y: Their classes. Rows with -1 are padding.
        steps: How many steps to take.
        batch: The examples in a step.
        classes: Outputs from this one on are ruled out. By default, none is.
        augment: `(key, examples) -> examples`, such as `warp`. It changes each batch before the network sees it.

    Returns:
        The network after them.
    """
    if isinstance(module, MLP | ConvNet) or is_traced(steps):
        return _train_in_one_call(key, module, optimizer, state, x, y, steps, batch, classes, augment)
    x, y = jnp.asarray(x), jnp.asarray(y)
    for _ in range(steps):
        state = train_step(key, module, optimizer, state, x, y, batch=batch, classes=classes, augment=augment)
    return state
