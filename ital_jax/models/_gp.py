"""The probit GP as a model: one latent for two classes, and one against the rest for more."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ital_jax import features, gp, parallel
from ital_jax._checks import check_name
from ital_jax.gp import one_vs_rest
from ital_jax.models._protocol import Answers, Points, Prepared, padded_classes, padded_size


class Fit(NamedTuple):
    posterior: gp.Posterior
    used: np.ndarray | None  # the latents that stand for a class; None if there is one latent
    draws: Any = None  # NumPyro's
    checkpoint: "tuple[int, int, gp.Kernel, Array | None] | None" = None  # EP's: labels, classes, kernel and sites


@dataclass(frozen=True)
class GaussianProcess:
    """The thesis's GP classifier, trained on the relevant answers.

    Attributes:
        kernel: In units in which a typical distance within the pool is 1. It is the centre of the prior.
        inference: "ep", "nuts" or "svi".
        learn: Whether the hyperparameters are learnt. EP does so at four checkpoints in each doubling of the labels,
            and starts from the last checkpoint's sites.
        components: Keep only this many principal components.
        draws: Samples for the criteria that have no closed form.
    """

    kernel: gp.Kernel = gp.rbf(0.7, 10.0)
    inference: str = "ep"
    learn: bool = True
    components: int | None = None
    draws: int = 100
    criterion: str = "ual"
    most_answers = 4096

    def __post_init__(self) -> None:
        check_name("inference", self.inference, ("ep", "nuts", "svi"))

    @property
    def criteria(self) -> dict[str, Callable[[Fit, Points, Points], Array]]:
        return {
            "bald": lambda state, pool, _: _apply(gp.bald, one_vs_rest.bald, state, pool),
            "entropy": lambda state, pool, _: jax.scipy.special.entr(jnp.exp(self.log_probs(state, pool))).sum(1),
            **dict.fromkeys(("ual", "epig"), lambda state, *points: _apply(gp.ual, one_vs_rest.ual, state, *points)),
            "ial": lambda state, *points: _apply(gp.ial, one_vs_rest.ial, state, *points),
        }

    def prepare(self, pool: Points, target: Points) -> Prepared:
        encode = features.project(pool, self.components)
        return Prepared(encode(pool), encode(target), encode.__call__)

    def fit(self, key: PRNGKeyArray, answers: Answers) -> Fit:
        return self.refit(key, answers, None)

    def refit(self, key: PRNGKeyArray, answers: Answers, state: Fit | None) -> Fit:
        answers = answers.relevant()
        labels, classes = len(answers.y), answers.classes
        x, y = answers.padded(padded_size(labels))
        latents = np.arange(padded_classes(classes))
        used = latents < classes if classes > 2 else None
        binary = y == (1 if used is None else latents[:, None])
        if self.inference != "ep":
            infer = getattr(gp.bayes, self.inference)
            draws = infer(key, self.kernel, x, binary, where=y >= 0, used=used, learn=self.learn)
            return Fit(gp.bayes.gaussian(draws), used, draws)

        def ep(kernel: gp.Kernel, count: int, sites: Array | None) -> gp.Posterior:
            where = np.arange(len(y)) < count
            if used is None:
                return gp.fit(kernel, x, binary, where=where, sites=sites)
            return one_vs_rest.fit(kernel, x, y, len(used), where=where, sites=sites)

        start, checkpoint = _checkpoint(labels), state and state.checkpoint
        if not checkpoint or checkpoint[:2] != (start, classes):
            kernel = self.kernel
            if self.learn:
                kernel = gp.learn_kernel(kernel, x, binary, where=np.arange(len(y)) < start, used=used)
            checkpoint = (
                start,
                classes,
                kernel,
                ep(kernel, start, jnp.zeros((*binary.shape[:-1], 2, len(y)), x.dtype)).sites,
            )
        return Fit(ep(checkpoint[2], labels, checkpoint[3]), used, checkpoint=checkpoint)

    def log_probs(self, state: Fit, x: Points) -> Array:
        return _apply(gp.log_probs, one_vs_rest.log_probs, state, x)

    def samples(self, key: PRNGKeyArray, state: Fit, x: Points) -> Array:
        sharded = partial(parallel.shard, argnum=2, axis=0, out_axis=1)
        if state.draws is None and state.used is None:
            return sharded(gp.samples)(key, state.posterior, x, self.draws)
        if state.draws is None:
            return sharded(one_vs_rest.samples)(key, state.posterior, x, self.draws, used=state.used)
        samples = sharded(gp.bayes.samples, out_axis=1 if state.used is None else 2)(key, state.draws, x, self.draws)
        return samples if state.used is None else one_vs_rest.normalize(samples[..., 1], jnp.asarray(state.used))

    def embed(self, state: Fit, x: Points) -> Array:
        return jnp.asarray(x)


def _apply(binary: Callable[..., Array], several: Callable[..., Array], state: Fit, *points: Points) -> Array:
    function, options = (binary, {}) if state.used is None else (several, {"used": state.used})
    return parallel.shard(function, 1, axis=0)(state.posterior, *points, **options)


def _checkpoint(labels: int) -> int:
    """The last of 1 to 8, 10, 12, 14, 16, 20, 24 and so on below `labels`. All that share one have one padded size."""
    step = 2 ** max((labels - 1).bit_length() - 3, 0)
    return (labels - 1) // step * step
