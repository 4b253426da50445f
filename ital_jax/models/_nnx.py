"""Flax NNX modules as Linen modules, so that `Network` trains and samples them. Only their users import this file."""

import inspect
from typing import Any

import flax.linen as nn
import jax
from flax import nnx
from jaxtyping import Array

from ital_jax import nets


class _Snapshot:
    """An NNX module's structure and values. It is hashed by identity, so that it can be static under `jit`."""

    def __init__(self, module: nnx.Module) -> None:
        self.graph, *states = nnx.split(module, nnx.Param, nnx.BatchStat, nnx.RngKey, ...)
        self.values, self.structures = zip(*map(jax.tree.flatten, states), strict=True)


class _StoredNorm(nnx.BatchNorm):
    """Batch norm that uses its stored statistics, whatever its caller asks for."""

    def __call__(self, x: Array, *args: Any, **kwargs: Any) -> Array:
        return super().__call__(x, use_running_average=True)


class _AsLinen(nn.Module):
    snapshot: _Snapshot

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        weights, statistics, keys, others = self.snapshot.values
        weights = self.param("weights", lambda _: weights)
        stored = self.variable("batch_stats", "statistics", lambda: statistics)
        key = self.make_rng("dropout") if train else jax.random.key(0)
        keys = [jax.random.split(jax.random.fold_in(key, i), old.shape) for i, old in enumerate(keys, 1)]
        states = map(jax.tree.unflatten, self.snapshot.structures, (weights, stored.value, keys, others))
        module = nnx.merge(self.snapshot.graph, *states)
        module.train() if train else module.eval()
        is_learning = train and self.is_mutable_collection(
            "batch_stats"
        )  # Sampling has dropout on, and learns nothing.
        for _, layer in nnx.iter_graph(module):
            if type(layer) is nnx.BatchNorm and not is_learning:
                object.__setattr__(layer, "__class__", _StoredNorm)
        streams = {"rngs": nnx.Rngs(key)} if "rngs" in inspect.signature(module.__call__).parameters else {}
        logits = module(x, **streams, **nets.mode(module, train))  # type: ignore[arg-type]
        if is_learning:
            stored.value = jax.tree.leaves(nnx.state(module, nnx.BatchStat))
        return logits


def as_linen(module: nnx.Module) -> nn.Module:
    """A Linen module that computes what this NNX module does, and whose initial weights are those that it has now.

    Pass it to `Network` to choose how it is trained. The NNX module is never changed.

    Args:
        module: It is never changed.

    Returns:
        A module that `Network` takes.
    """
    return _AsLinen(_Snapshot(module))
