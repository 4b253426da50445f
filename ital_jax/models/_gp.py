"""The thesis's GP as a model: probit for classes, with one latent against the rest for each, and exact for numbers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ital_jax import features, gp, parallel
from ital_jax._checks import check_name
from ital_jax._eager import cond, namespace
from ital_jax.gp import one_vs_rest
from ital_jax.models._answers import Answers, Points, padded_classes
from ital_jax.models._base import Model, Prepared, Setting


class Checkpoint(NamedTuple):
    """The kernel that was learnt from the first `answers` answers, and EP's sites under it."""

    answers: Any
    kernel: Any
    sites: Any


class Fit(NamedTuple):
    posterior: gp.Posterior
    used: Any  # The latents that stand for a class. It is None if there is one latent for two classes.
    draws: Any = None  # NumPyro's
    checkpoint: Checkpoint | None = None


@dataclass(frozen=True)
class GaussianProcess(Model):
    """The thesis's GP, trained on the relevant answers.

    Attributes:
        kernel: In units in which a typical distance within the pool is 1. It is the centre of the prior.
        inference: "ep", "nuts" or "svi". A regression is exact, whichever this is.
        learn: Whether the hyperparameters are learnt. EP does so at four checkpoints in each doubling of the answers,
            and starts from the last checkpoint's sites.
        components: Keep only this many principal components.
        draws: Samples for the criteria that have no closed form.
        avoids_junk: Whether picks keep to the rows that are likely to be relevant, and such rows stand in for more of
            a small target. In the thesis they do not.
    """

    kernel: Any = gp.rbf(0.7, 10.0)
    inference: str = "ep"
    learn: bool = True
    components: int | None = None
    draws: int = 100
    criterion: str = "ual"
    avoids_junk: bool = True
    setting: Setting = Setting()
    basis: Any = field(default=None, repr=False)  # Target points, at which samples of a user's kernel are exact.

    tasks = ("classification", "regression")
    most_answers = 4096
    traceable = True
    arrays = ("kernel", "basis")

    def __post_init__(self) -> None:
        check_name("inference", self.inference, ("ep", "nuts", "svi"))
        object.__setattr__(self, "kernel", gp.as_kernel(self.kernel))

    @property
    def criteria(self) -> dict[str, Callable[[Fit, Points, Points], Array]]:
        return {
            "bald": lambda state, pool, _: _apply(gp.bald, one_vs_rest.bald, state, pool),
            "entropy": lambda state, pool, _: jax.scipy.special.entr(jnp.exp(self.log_probs(state, pool))).sum(1),
            **dict.fromkeys(("ual", "epig"), lambda state, *points: _apply(gp.ual, one_vs_rest.ual, state, *points)),
            "ial": lambda state, *points: _apply(gp.ial, one_vs_rest.ial, state, *points),
        }

    def for_setting(self, setting: Setting) -> Model:
        family: Any = {"classification": type(self), "regression": GaussianProcessRegression}[setting.task]
        return family(**vars(self) | {"setting": setting})

    def prepare(self, pool: Points, target: Points) -> Prepared:
        encode: Any = features.project(pool, self.components, scaled=bool(self.setting.blocks))
        target = encode(target)
        return Prepared(encode(pool), target, encode, replace(self, basis=target[:256]))

    def fit(self, key: PRNGKeyArray, answers: Answers) -> Fit:
        return self.refit(key, answers, None)

    def refit(self, key: PRNGKeyArray, answers: Answers, state: Fit | None) -> Fit:
        answers = answers.padded()
        answers = replace(answers, outputs=padded_classes(answers.outputs))
        if self.inference != "ep":
            infer = {"nuts": gp.bayes.nuts, "svi": gp.bayes.svi}[self.inference]
            y, used = _latent_labels(answers)
            draws = infer(key, self.kernel, answers.x, y, where=answers.labelled, used=used, learn=self.learn)
            return Fit(gp.bayes.gaussian(draws), used, draws)
        start, last = _last_checkpoint(answers.count), state and state.checkpoint
        y, used = _latent_labels(answers)
        if last is None or last.sites.shape != (*y.shape[:-1], 2, len(answers.y)):
            checkpoint = self._checkpoint(answers, start)
        else:
            checkpoint = cond(last.answers == start, lambda: last, lambda: self._checkpoint(answers, start))
        return Fit(_propagate(checkpoint.kernel, answers, checkpoint.sites), used, checkpoint=checkpoint)

    def log_probs(self, state: Fit, x: Points) -> Array:
        return _apply(gp.log_probs, one_vs_rest.log_probs, state, x)

    def samples(self, key: PRNGKeyArray, state: Fit, x: Points) -> Array:
        sharded = partial(parallel.shard, argnum=2, axis=0, out_axis=1)
        if state.draws is None and state.used is None:
            return sharded(gp.samples)(key, state.posterior, x, self.draws, basis=self.basis)
        if state.draws is None:
            return sharded(one_vs_rest.samples)(key, state.posterior, x, self.draws, basis=self.basis, used=state.used)
        samples = sharded(gp.bayes.samples, out_axis=1 if state.used is None else 2)(
            key, state.draws, x, self.draws, basis=self.basis
        )
        return samples if state.used is None else one_vs_rest.normalize(samples[..., 1], jnp.asarray(state.used))

    def doubts(self, state: Fit) -> list[str]:
        converged = state.posterior.converged
        if converged is None or np.all(converged, where=True if state.used is None else state.used):
            return []
        return ["expectation propagation did not converge, so the GP's posterior is rough; try a smaller variance"]

    def _checkpoint(self, answers: Answers, count: Any) -> Checkpoint:
        first, kernel = answers.first(count), jax.tree.map(lambda leaf: jnp.asarray(leaf, answers.x.dtype), self.kernel)
        y, used = _latent_labels(first)
        if used is not None:  # The latents of two classes mirror each other, so their evidence counts only once.
            used = used & ((used.sum() != 2) | (used.cumsum() == 1))
        if self.learn:
            kernel = gp.learn_kernel(kernel, first.x, y, where=first.labelled, used=used)
        no_sites = np.zeros((*y.shape[:-1], 2, len(first.y)), first.x.dtype)
        return Checkpoint(count, kernel, _propagate(kernel, first, no_sites).sites)


class RegressionFit(NamedTuple):
    """The posterior of the labels less `offset`, in units of `scale`."""

    posterior: Any
    offset: Any
    scale: Any


@dataclass(frozen=True)
class GaussianProcessRegression(GaussianProcess):
    """What `GaussianProcess` becomes when labels are numbers."""

    @property
    def criteria(self) -> dict[str, Callable[..., Array]]:
        return {
            "bald": lambda state, pool, _: gp.regression.bald(state.posterior, pool),
            **dict.fromkeys(("ual", "epig"), lambda state, *points: gp.regression.ual(state.posterior, *points)),
            "ial": lambda state, *points: gp.regression.ial(state.posterior, *points),
        }

    @property
    def batches(self) -> dict[str, Callable[..., Array]]:
        def batch(criterion: str, state: RegressionFit, pool: Points, target: Points, n: int, where: Array) -> Array:
            return gp.regression.batch(state.posterior, pool, target, n, criterion, where=where)

        return {name: partial(batch, name.replace("epig", "ual")) for name in self.criteria}

    def refit(self, key: PRNGKeyArray, answers: Answers, state: Any) -> Any:
        answers = answers.padded()
        noise: Any = 0.1
        y, offset, scale = answers.standardized()
        kernel, where = self.kernel, answers.labelled
        if self.learn:
            kernel, noise = gp.regression.learn(kernel, answers.x, y, noise, where=where)
        return RegressionFit(gp.regression.fit(kernel, answers.x, y, noise, where=where), offset, scale)

    def mean(self, state: Any, x: Points) -> Any:
        mean = gp.regression.predict(state.posterior, x)[0]
        return state.offset + state.scale * namespace(mean).asarray(mean)

    def moments(self, state: Any, x: Points) -> Any:
        variance = state.scale**2 * gp.regression.predict(state.posterior, x)[1]
        return namespace(variance).stack([self.mean(state, x), variance], 1)

    def samples(self, key: PRNGKeyArray, state: Any, x: Points) -> Array:
        means, variances = jnp.moveaxis(
            gp.regression.samples(key, state.posterior, x, self.draws, basis=self.basis), 2, 0
        )
        return jnp.stack([state.offset + state.scale * means, state.scale**2 * variances], 2)

    def doubts(self, state: Any) -> list[str]:
        return []


def _latent_labels(answers: Answers) -> tuple[Any, Any]:
    """Each latent's binary labels, and which latents stand for a class that has been seen."""
    if answers.outputs == 2:
        return answers.y == 1, None
    return answers.y == np.arange(answers.outputs)[:, None], answers.seen


def _propagate(kernel: Any, answers: Answers, sites: Any) -> gp.Posterior:
    if answers.outputs == 2:
        return gp.fit(kernel, answers.x, answers.y == 1, where=answers.labelled, sites=sites)
    return one_vs_rest.fit(kernel, answers.x, answers.y, answers.outputs, where=answers.labelled, sites=sites)


def _apply(binary: Callable[..., Array], several: Callable[..., Array], state: Fit, *points: Points) -> Array:
    function, options = (binary, {}) if state.used is None else (several, {"used": state.used})
    return parallel.shard(function, 1, axis=0)(state.posterior, *points, **options)


def _last_checkpoint(answers: Any) -> Any:
    """The last of 0 to 8, 10, 12, 14, 16, 20, 24 and so on below `answers`. All that share one have one padded size."""
    checkpoints = np.array([0, 1, 2, 3, *(start << shift for shift in range(24) for start in range(4, 8))], np.int32)
    return namespace(answers).where(checkpoints < answers, checkpoints, 0).max()
