"""Networks as models: MC dropout, or an ensemble."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray, PyTree

from ital_jax import nets, parallel
from ital_jax.models._protocol import Answers, Points, Prepared, padded_classes

_sharded = functools.partial(parallel.shard, argnum=2, axis=0)


@functools.cache
def adam(learning_rate: float = 1e-3, weight_decay: float = 1e-2) -> optax.GradientTransformation:
    """Adam with an L2 penalty, as in the thesis. Equal arguments give one object, and so one compilation."""
    return optax.chain(optax.add_decayed_weights(weight_decay), optax.adam(learning_rate))


class Fit(NamedTuple):
    module: nn.Module
    classes: np.int32  # which `parallel.shard` traces, so that a new class compiles nothing
    labels: int
    members: tuple[nets.TrainState, ...]
    checkpoint_labels: int
    checkpoint: tuple[nets.TrainState, ...]


@dataclass(frozen=True)
class Network:
    """A Flax network, trained on the relevant answers.

    Training is warm-started, and yet depends only on the answers: it passes through fixed checkpoints, at 16 labels
    and then at each 5% more, with `steps` steps at each and `steps` more for the labels beyond the last.

    Attributes:
        module: A Linen module that returns logits, or a function from the number of outputs to one.
        first_steps: Steps from a new network to the first checkpoint.
        steps: Steps from one checkpoint to the next. With 0, every fit is a new network and `first_steps`.
        draws: Dropout samples.
        members: If more than 1, this many networks are trained, and they are the samples.
        temperature: Divides the samples' logits.
        standardize: Whether inputs are scaled by the pool's statistics: per column, or as a whole for images.
        preprocess: Applied to the inputs before that, once for the pool.
        pretrained: Returns variables that replace the new network's layers of the same names.
    """

    module: nn.Module | Callable[[int], nn.Module] = nets.MLP
    optimizer: optax.GradientTransformation = adam()
    first_steps: int = 100
    steps: int = 30
    batch: int = 32
    draws: int = 100
    members: int = 1
    temperature: float = 1.0
    standardize: bool = True
    preprocess: Callable[[Points], Points] = np.asarray
    pretrained: Callable[[], PyTree] = dict
    candidates: int | None = 512
    criterion: str = "epig"

    def prepare(self, pool: Points, target: Points) -> Prepared:
        pool, mean, scale = self.preprocess(pool), 0.0, 1.0
        if self.standardize:
            some, axis = pool[:: -(-len(pool) // 10_000)], 0 if pool.ndim == 2 else None
            mean, scale = some.mean(axis, dtype=float), some.std(axis, dtype=float)

        def scaled(x: Points) -> Points:
            return ((x - mean) / np.where(scale > 0, scale, 1)).astype(np.float32) if self.standardize else x

        return Prepared(scaled(pool), scaled(self.preprocess(target)), lambda x: scaled(self.preprocess(x)))

    def fit(self, key: PRNGKeyArray, answers: Answers) -> Fit:
        answers = answers.relevant()
        module, example = self._module(answers), jnp.asarray(answers.x[:1])
        members = tuple(self._new(k, module, example) for k in jax.random.split(key, self.members))
        outputs = jax.eval_shape(lambda: nets.log_probs(module, members[0].variables, example)).shape[1]
        if outputs < answers.classes:
            raise ValueError(f"the module has {outputs} outputs, but there are {answers.classes} classes")
        return self._advance(key, answers, module, 0, members)

    def refit(self, key: PRNGKeyArray, answers: Answers, state: Fit) -> Fit:
        answers = answers.relevant()
        if len(answers.y) == state.labels:
            return state
        if answers.classes != state.classes:
            return self.fit(key, answers)
        return self._advance(key, answers, state.module, state.checkpoint_labels, state.checkpoint)

    def log_probs(self, state: Fit, x: Points) -> Array:
        if self.members == 1:
            return _sharded(nets.log_probs)(state.module, state.members[0].variables, x, classes=state.classes)
        return jax.nn.logsumexp(self._members(state, x), 0) - np.log(self.members)

    def samples(self, key: PRNGKeyArray, state: Fit, x: Points) -> Array:
        if self.members > 1:
            return jax.nn.log_softmax(self._members(state, x) / self.temperature)
        variables = state.members[0].variables
        return _sharded(nets.dropout_samples, argnum=3, out_axis=1)(
            key, state.module, variables, x, self.draws, temperature=self.temperature, classes=state.classes
        )

    def embed(self, state: Fit, x: Points) -> Array:
        return _sharded(nets.embed)(state.module, state.members[0].variables, x)

    def _module(self, answers: Answers) -> nn.Module:
        return self.module if isinstance(self.module, nn.Module) else self.module(padded_classes(answers.classes))

    def _new(self, key: PRNGKeyArray, module: nn.Module, example: Array) -> nets.TrainState:
        state, known = nets.init(key, module, self.optimizer, example), self.pretrained()
        return state._replace(
            variables={kind: {**layers, **known.get(kind, {})} for kind, layers in state.variables.items()}
        )

    def _members(self, state: Fit, x: Points) -> Array:
        stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *(member.variables for member in state.members))
        return _sharded(nets.ensemble_samples, out_axis=1)(state.module, stacked, x, classes=state.classes)

    def _advance(
        self, key: PRNGKeyArray, answers: Answers, module: nn.Module, start: int, members: tuple[nets.TrainState, ...]
    ) -> Fit:
        """Train from the checkpoint at `start` labels through the later ones, and then on all the answers."""
        labels = len(answers.y)
        size = 64 * 8 ** int(np.ceil(np.log2(max(labels / 64, 1)) / 3))  # 64, 512, 4,096 and so on
        checkpoint = (start, members)
        for stop, is_checkpoint in _stages(start, labels) if self.steps else [(labels, False)]:
            x, y = answers.first(stop).padded(size)
            steps = self.steps if start else self.first_steps
            members = tuple(
                nets.train(k, module, self.optimizer, member, x, y, steps, batch=self.batch, classes=answers.classes)
                for k, member in zip(
                    jax.random.split(jax.random.fold_in(key, stop), self.members), members, strict=True
                )
            )
            start = stop
            if is_checkpoint:
                checkpoint = (stop, members)
        return Fit(module, np.int32(answers.classes), labels, members, *checkpoint)


def _stages(start: int, labels: int) -> Iterator[tuple[int, bool]]:
    """The numbers of labels to train on after checkpoint `start`, and whether each is a checkpoint."""
    while start < labels:
        start = max(start + 1, start * 21 // 20, 16)
        yield min(start, labels), start <= labels
