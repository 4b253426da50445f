"""Networks as models: MC dropout, or an ensemble."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.tree_util import Partial
from jaxtyping import Array, PRNGKeyArray, PyTree

from ital_jax import nets, parallel
from ital_jax._eager import cond, is_traced, namespace, while_loop
from ital_jax.models._answers import Answers, Points, padded_classes
from ital_jax.models._base import Model, Prepared, Setting

_sharded = functools.partial(parallel.shard, argnum=2, axis=0)


@functools.cache
def adam(learning_rate: float = 1e-3, weight_decay: float = 1e-2) -> optax.GradientTransformation:
    """Adam with an L2 penalty, as in the thesis. Equal arguments give one object, and so one compilation.

    Args:
        learning_rate: The size of a step.
        weight_decay: The penalty's coefficient.

    Returns:
        An Optax optimiser.
    """
    return optax.chain(optax.add_decayed_weights(weight_decay), optax.adam(learning_rate))


Members = tuple[nets.TrainState, ...]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Fit:
    """The networks after `labels` labels of `classes` classes, and as they were at the last checkpoint."""

    module: nn.Module = field(metadata={"static": True})
    classes: Any
    labels: Any
    members: Members
    checkpoint_labels: Any
    checkpoint: Members


@dataclass(frozen=True)
class Network(Model):
    """A Flax network, trained on the relevant answers.

    Training is warm-started, and yet depends only on the answers: it passes through fixed checkpoints, at 16 labels
    and then at each 5% more, with `steps` steps at each and `steps` more for the labels beyond the last.

    Attributes:
        module: A Linen module that returns logits, or a function from the number of outputs to one.
        first_steps: Steps from a new network to the first checkpoint.
        steps: Steps from one checkpoint to the next. With 0, every fit is a new network and `first_steps`.
        augment: Changes each training batch at random, as `nets.warp` does.
        draws: Dropout samples.
        members: If more than 1, this many networks are trained, and they are the samples.
        temperature: Divides the samples' logits.
        standardize: Whether inputs are scaled by the pool's statistics: per column, or as a whole for images.
        preprocess: Applied to the inputs before that, once for the pool.
        pretrained: Returns variables that replace the new network's layers of the same names.
        avoids_junk: Whether picks keep to the rows that are likely to be relevant. The thesis's do not.
        has_features: Whether `preprocess` gives features in which relevance is better judged than in the raw data.
    """

    module: nn.Module | Callable[[int], nn.Module] = nets.MLP
    optimizer: optax.GradientTransformation = adam()
    first_steps: int = 100
    steps: int = 30
    batch: int = 32
    augment: Callable[[PRNGKeyArray, Array], Array] | None = None
    draws: int = 100
    members: int = 1
    temperature: float = 1.0
    standardize: bool = True
    preprocess: Callable[[Points], Points] = lambda x: x
    pretrained: Callable[[], PyTree] = dict
    candidates: int | None = 512
    criterion: str = "epig"
    avoids_junk: bool = True
    has_features: bool = False

    traceable = True

    def for_setting(self, setting: Setting) -> Model:
        return replace(self, standardize=self.standardize and not setting.blocks)  # A schema has scaled a table.

    def prepare(self, pool: Points, target: Points) -> Prepared:
        pool, statistics = self.preprocess(pool), None
        if self.standardize:
            some, axis = pool[:: -(-len(pool) // 10_000)], 0 if pool.ndim == 2 else None
            scale = some.std(axis)
            statistics = some.mean(axis), namespace(pool).where(scale > 0, scale, 1)
        encode = Partial(_encode, Partial(self.preprocess), statistics)
        return Prepared(_scaled(statistics, pool), encode(target), encode)

    def fit(self, key: PRNGKeyArray, answers: Answers) -> Fit:
        answers = answers.padded()
        untrained = self._untrained(key, answers)
        variables, example = untrained.members[0].variables, answers.x[:1]
        outputs = jax.eval_shape(lambda: nets.log_probs(untrained.module, variables, example)).shape[1]
        if outputs < answers.outputs:
            raise ValueError(f"the module has {outputs} outputs, but there are {answers.outputs} classes")
        return self._advance(key, answers, untrained)

    def refit(self, key: PRNGKeyArray, answers: Answers, state: Fit) -> Fit:
        answers = answers.padded()
        if not is_traced(answers) and answers.classes != state.classes:
            return self.fit(key, answers)
        state = cond(answers.classes == state.classes, lambda: state, lambda: self._untrained(key, answers))
        return cond(answers.labelled.sum() == state.labels, lambda: state, lambda: self._advance(key, answers, state))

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

    def _untrained(self, key: PRNGKeyArray, answers: Answers) -> Fit:
        module, example, none = self._module(answers), jnp.asarray(answers.x[:1]), np.int32(0)
        members = tuple(self._new(k, module, example) for k in jax.random.split(key, self.members))
        return Fit(module, answers.classes.astype(np.int32), none, members, none, members)

    def _module(self, answers: Answers) -> nn.Module:
        return self.module if isinstance(self.module, nn.Module) else self.module(padded_classes(answers.outputs))

    def _new(self, key: PRNGKeyArray, module: nn.Module, example: Array) -> nets.TrainState:
        state, known = nets.init(key, module, self.optimizer, example), self.pretrained()
        return state._replace(
            variables={kind: {**layers, **known.get(kind, {})} for kind, layers in state.variables.items()}
        )

    def _members(self, state: Fit, x: Points) -> Array:
        stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *(member.variables for member in state.members))
        return _sharded(nets.ensemble_samples, out_axis=1)(state.module, stacked, x, classes=state.classes)

    def _advance(self, key: PRNGKeyArray, answers: Answers, state: Fit) -> Fit:
        """Train from the last checkpoint through the later ones, and then on all the labels."""
        answers, xp = answers.relevant(), namespace(answers, state)
        labels = answers.count.astype(np.int32)
        answers = answers.padded(64 * 8 ** int(np.ceil(np.log2(max(len(answers.y) / 64, 1)) / 3)))  # 64, 512, 4,096...

        def train(start: Any, members: Members, stop: Any) -> Members:
            y, steps = xp.where(answers.first(stop).where, answers.y, -1), xp.where(start, self.steps, self.first_steps)
            keys = jax.random.split(jax.random.fold_in(key, stop), self.members)
            options = {"batch": self.batch, "classes": state.classes, "augment": self.augment}
            return tuple(
                nets.train(k, state.module, self.optimizer, member, answers.x, y, steps, **options)
                for k, member in zip(keys, members, strict=True)
            )

        def after(checkpoint: Any) -> Any:
            return xp.maximum(xp.maximum(checkpoint + 1, checkpoint * 21 // 20), 16).astype(np.int32)

        start, checkpoint = while_loop(
            lambda last: (after(last[0]) <= labels) & (self.steps > 0),
            lambda last: (after(last[0]), train(*last, after(last[0]))),
            (state.checkpoint_labels, state.checkpoint),
        )
        members = cond(start < labels, lambda: train(start, checkpoint, labels), lambda: checkpoint)
        return Fit(state.module, state.classes, labels, members, start, checkpoint)


def _encode(preprocess: Callable[[Points], Points], statistics: tuple | None, x: Points) -> Points:
    return _scaled(statistics, preprocess(x))


def _scaled(statistics: tuple | None, x: Points) -> Points:
    return x if statistics is None else ((x - statistics[0]) / statistics[1]).astype(np.float32)
