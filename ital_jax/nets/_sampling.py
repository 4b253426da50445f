"""Predictions and posterior samples of any Linen module that maps a batch to logits."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree, ScalarLike

from ital_jax._blocks import block_values, map_blocks
from ital_jax._checks import check_count
from ital_jax._compile import jit

Inputs = Float[Array, "points ..."]

_TRAINING_FLAGS = {"train": True, "training": True, "is_training": True, "deterministic": False}
_ACTIVATIONS = 2**19


def mode(module: nn.Module, train: bool) -> dict[str, Any]:
    """The keyword that puts `module` in training mode or takes it out, if its `__call__` has one.

    Args:
        module: A Linen module that maps a batch to logits.
        train: Whether it is to be in training mode.

    Returns:
        Keyword arguments for `module.apply`.
    """
    parameters = inspect.signature(module.__call__).parameters
    return {flag: value == train for flag, value in _TRAINING_FLAGS.items() if flag in parameters}


def forward(module: nn.Module, variables: PyTree, x: Inputs, key: PRNGKeyArray | None = None, **options: Any) -> Any:
    """Apply `module` with dropout drawn from `key`, or with none. Batch norm always uses its stored statistics."""

    def intercept(method: Callable, args: tuple, kwargs: dict, context: Any) -> Any:
        layer = context.module
        if context.method_name == "__call__" and isinstance(layer, nn.BatchNorm):
            object.__setattr__(layer, "use_running_average", True)  # Flax refuses a flag that is given twice.
            return method(args[0]) if args else method(kwargs["x"])
        if context.method_name == "__call__" and isinstance(layer, nn.Dropout) and key is None:
            return args[0] if args else kwargs["inputs"]
        return method(*args, **kwargs)

    # Flax draws any stream that it is not given from "params", so dropout may use a stream of any name.
    rngs = None if key is None else {"params": key}
    with nn.intercept_methods(intercept):
        return module.apply(variables, x, rngs=rngs, **mode(module, key is not None), **options)


def to_log_probs(logits: Float[Array, "points outputs"], classes: ScalarLike | None = None) -> Array:
    """Log-softmax over the first `classes` outputs; the others get `-inf`. One output is the logit of class 1."""
    logits = logits.reshape(len(logits), -1)
    if logits.shape[1] == 1:
        logits = jnp.concatenate([jnp.zeros_like(logits), logits], 1)
    return jax.nn.log_softmax(logits, where=None if classes is None else jnp.arange(logits.shape[1]) < classes)


def _block(x: Inputs, variables: PyTree, samples: int = 1) -> int:
    """How many examples keep a block's activations in the cache. An image's far outnumber its pixels."""
    widths = (leaf.shape[-1] for leaf in jax.tree.leaves(variables) if jnp.ndim(leaf))
    width, layers = max(math.prod(x.shape[1:]), *widths, 1), 32 if x.ndim > 2 else 1
    return block_values(_ACTIVATIONS) // (width * max(samples, layers))


@jit("module")
def log_probs(
    module: nn.Module, variables: PyTree, x: Inputs, *, classes: ScalarLike | None = None
) -> Float[Array, "points classes"]:
    """The network's prediction with dropout off.

    Args:
        module: A Linen module that maps a batch to logits.
        variables: Its weights and statistics.
        x: The inputs.
        classes: Outputs from this one on are ruled out. By default, none is.

    Returns:
        Log-probabilities for each input.
    """
    logits = map_blocks(
        lambda x, variables: forward(module, variables, x), x, variables, size=max(_block(x, variables), 16)
    )
    return to_log_probs(logits, classes)


@jit("module")
def embed(module: nn.Module, variables: PyTree, x: Inputs) -> Float[Array, "points features"]:
    """What the module sows as `embedding` in "intermediates", or else its logits.

    Args:
        module: A Linen module that maps a batch to logits.
        variables: Its weights and statistics.
        x: The inputs.

    Returns:
        A row of features for each input.
    """

    def block(x: Inputs, variables: PyTree) -> Array:
        logits, sown = forward(module, variables, x, mutable="intermediates")
        found = [leaf for path, leaf in jax.tree.leaves_with_path(sown) if "embedding" in jax.tree_util.keystr(path)]
        return (found[-1] if found else logits).reshape(len(x), -1)

    return map_blocks(block, x, variables, size=max(_block(x, variables), 16))


@jit("module", "n")
def dropout_samples(
    key: PRNGKeyArray,
    module: nn.Module,
    variables: PyTree,
    x: Inputs,
    n: int,
    *,
    temperature: ScalarLike = 1.0,
    classes: ScalarLike | None = None,
) -> Float[Array, "n points classes"]:
    """Log-probabilities under dropout masks (section 5.2.1). One key gives one set of networks, for any `x`.

    Dropout is switched on through a `train`, `training`, `is_training` or `deterministic` argument of the module's
    `__call__`, if it has one.

    Args:
        key: The source of randomness.
        module: A Linen module that maps a batch to logits.
        variables: Its weights and statistics.
        x: The inputs.
        n: How many masks to draw.
        temperature: Divides the logits.
        classes: Outputs from this one on are ruled out. By default, none is.

    Returns:
        Samples as `scores` takes them.

    Examples:
        >>> from ital_jax import nets
        >>> key, module, x = jax.random.key(0), nets.MLP(classes=3), jnp.ones((5, 4))
        >>> dropout_samples(key, module, module.init(key, x), x, 20).shape
        (20, 5, 3)
    """
    check_count("n", n)

    def block(x: Inputs, keys: PRNGKeyArray, variables: PyTree, temperature: Array, classes: Array | None) -> Array:
        # Examples go in one at a time under an unmapped key, so all get the same mask. Whatever comes before the first
        # dropout does not depend on the key, and `vmap` computes it once.
        def network(key: PRNGKeyArray) -> Array:
            logits = jax.vmap(lambda example: forward(module, variables, example[None], key).reshape(-1))(x)
            return to_log_probs(logits / temperature, classes)

        return jax.vmap(network)(keys)

    shared = (jax.random.split(key, n), variables, temperature, classes)
    return map_blocks(block, x, *shared, size=_block(x, variables, n), out_axis=1)


@jit("module")
def ensemble_samples(
    module: nn.Module, members: PyTree, x: Inputs, *, classes: ScalarLike | None = None
) -> Float[Array, "members points classes"]:
    """Log-probabilities under each member of an ensemble.

    Args:
        module: A Linen module that maps a batch to logits.
        members: The members' variables, stacked on a leading axis.
        x: The inputs.
        classes: Outputs from this one on are ruled out. By default, none is.

    Returns:
        Samples as `scores` takes them.
    """
    return jax.lax.map(lambda variables: log_probs(module, variables, x, classes=classes), members)
