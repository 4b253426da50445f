"""`check_model` passes our models, and names the fault of each broken one."""

from dataclasses import replace

import jax
import numpy as np
import numpyro
import pytest
from flax import nnx
from numpyro import distributions
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline

from ital_jax import models
from ital_jax._eager import namespace

NOISE = np.random.default_rng(0).normal(size=(8, 4, 3))


class Sound(models.FromSamples):
    """Each class's logit is a point's product with that class's noisy mean."""

    traceable = True

    def fit(self, key, answers):
        members = (answers.y[:, None] == np.arange(3)) & answers.labelled[:, None]
        return answers.x.T @ members / (members.sum(0) + 1)

    def samples(self, key, state, x):
        return jax.nn.log_softmax(x @ (state + NOISE) / 2)


def broken(**members):
    return type("Broken", (Sound,), members)()


def remembering(self, key, answers):
    self.fits = vars(self).get("fits", 0) + 1
    return Sound.fit(self, key, answers) * self.fits


def keeping_its_classes(self, key, answers, state):
    return self.fit(key, answers) * state.any(0)


def trusting(self, key, answers):
    return Sound.fit(self, key, answers) / namespace(answers).where(answers.labelled.sum() == answers.count, 1, np.nan)


FAULTS = {
    "must be shaped": broken(samples=lambda self, key, state, x: Sound.samples(self, key, state, x).swapaxes(0, 1)),
    "not log-probabilities": broken(samples=lambda self, key, state, x: x @ (state + NOISE)),
    "not the same models": broken(samples=lambda self, key, state, x: Sound.samples(self, key, state, x.cumsum(0))),
    "any points: the results": broken(
        samples=lambda self, key, state, x: Sound.samples(self, key, state, x - x.mean(0))
    ),
    "log_probs must sum to 1": broken(log_probs=lambda self, state, x: x @ state),
    "embed must": broken(embed=lambda self, state, x: x[0]),
    "criterion 'mine'": broken(criteria={"mine": lambda state, pool, target: pool}),
    "prepare must": broken(prepare=lambda self, pool, target: models.Prepared(pool[1:], target, abs)),
    "the key and the answers alone": broken(fit=remembering),
    "refit must equal fit:": broken(refit=lambda self, key, answers, state: 2 * self.fit(key, answers)),
    "class comes late": broken(refit=keeping_its_classes),
    "irrelevant answers": broken(fit=trusting),
    "padding": broken(fit=lambda self, key, answers: Sound.fit(self, key, answers) * 64 / len(answers.y)),
    "under jit": broken(fit=lambda self, key, answers: np.asarray(Sound.fit(self, key, answers))),
    "pytree of its arrays": broken(arrays=("missing",)),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_named(cause):
    with pytest.raises(ValueError, match=cause):
        models.check_model(FAULTS[cause])


def softmax_regression(x, y):
    weights = numpyro.sample("weights", distributions.Normal().expand((4, 3)))
    numpyro.sample("y", distributions.Categorical(logits=x @ weights), obs=y)


def small(network):
    return replace(network, first_steps=3, steps=2, draws=4)


def nnx_module():
    rngs = nnx.Rngs(0)
    return small(models.resolve(nnx.Sequential(nnx.Dropout(0.5, rngs=rngs), nnx.Linear(4, 3, rngs=rngs))))


OURS = {
    "sound": Sound,
    "forest": lambda: RandomForestClassifier(5),
    "ridge": lambda: models.Estimator(Ridge(), refits=3),
    "trainer": lambda: lambda key, x, y: lambda points: Sound().samples(key, x.T @ np.eye(3)[y] / 8, points),
    "sampler": lambda: lambda key, x, y, points: Sound().samples(key, x.T @ np.eye(3)[y] / 8, points),
    **{name: models.NAMED[name] for name in ("linear", "manifold", "gp")},
    "mlp": lambda: small(models.resolve("mlp")),
    "nnx": nnx_module,
    "numpyro": lambda: models.NumPyro(softmax_regression, draws=10, warmup=10),
}


@pytest.mark.parametrize("name", OURS)
def test_our_models_pass(name):
    model = models.resolve(OURS[name]())
    for task in {"classification", "regression"} & set(model.tasks):
        models.check_model(model, task=task)


def test_a_model_is_checked_on_the_users_own_data():
    texts = [f"{word} thing{i % 7}" for i in range(20) for word in ("good", "bad")]
    model = models.Estimator(make_pipeline(TfidfVectorizer(), RidgeClassifier()), refits=3)
    models.check_model(model, texts, ["yes", "no"] * 20)
    with pytest.raises(ValueError, match="one label for each"):
        models.check_model(model, texts, ["yes"])
