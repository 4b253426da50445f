"""The loop as a pure function. `Learner`, which takes its steps one by one on values, is the reference."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ital_jax import IRRELEVANT, Learner, criteria, gp, loop, models, select

POOL = np.random.default_rng(0).normal(size=(60, 2)).astype(np.float32)
TARGET = POOL[:10] + 0.1
TWO = np.where(POOL[:, 1] > 1, -1, POOL[:, 0] > 0)
THREE = np.digitize(POOL[:, 0], [-0.5, 0.5])
NUMBERS = POOL @ np.float32([2, 1]) + np.sin(3 * POOL[:, 0])
KEY, CALLS = jax.random.key(3), 7
FIXED_GP = models.GaussianProcess(learn=False, draws=8, avoids_junk=False)
NETWORK = models.Network(first_steps=20, steps=2, draws=8, avoids_junk=False)


def learner_after(model, criterion, answers, batch=1, **options):
    if answers.dtype.kind != "f":
        options["classes"] = range(answers.max() + 1)
    learner = Learner(POOL, TARGET, model=model, criterion=criterion, seed=3, **options)
    while left := CALLS - len(learner.answers):
        rows = learner.ask(min(batch, left))
        learner.tell(rows, [IRRELEVANT if answers[row] == -1 else answers[row] for row in rows])
    return learner


def test_a_run_picks_what_a_learner_does_and_compiles_once(compilations):
    def chance(posterior):
        return jnp.exp(posterior.log_probs(TARGET))[:, 1]

    trace = loop.run(KEY, "gp", "ual", POOL, TARGET, TWO, calls=CALLS, metric=chance)
    compilations.clear()
    other = loop.run(jax.random.key(4), "gp", "ual", POOL[::-1], TARGET, TWO[::-1], calls=CALLS, metric=chance)
    assert compilations == []
    assert_array_equal(other.labels, TWO[::-1][other.rows])
    learner = learner_after("gp", "ual", TWO)
    assert trace.rows.tolist() == list(learner.answers)
    assert trace.metrics.shape == (CALLS, len(TARGET))
    assert_allclose(trace.metrics[-1], learner.predict_proba(TARGET)[:, 1], atol=1e-3)


@pytest.mark.parametrize(
    ("model", "criterion", "answers", "batch", "options"),
    [
        (models.GaussianProcess(avoids_junk=False), "ual", TWO, 1, {}),
        ("linear", "V", NUMBERS, 3, {}),
        (NETWORK, "epig", THREE, 1, {"classes": 3}),
    ],
)
def test_with_all_the_data_traced_a_run_picks_what_a_learner_does(model, criterion, answers, batch, options):
    def run(key, pool, target, answers):
        return loop.run(key, model, criterion, pool, target, answers, calls=CALLS, batch=batch, **options).rows

    rows = jax.jit(run)(KEY, POOL, TARGET, answers)
    assert rows.tolist() == list(learner_after(model, criterion, answers, batch).answers)


def test_your_own_scan_under_vmap_and_run_seeds_agree():
    def steps(key):
        def step(state, _):
            rows = loop.ask(state)
            return loop.tell(state, rows, jnp.asarray(NUMBERS)[rows]), rows[0]

        return jax.lax.scan(step, loop.init(key, "linear", "D", POOL, TARGET, candidates=9), length=CALLS)[1]

    keys = jax.random.split(KEY, 3)
    rows = jax.jit(jax.vmap(steps))(keys)
    assert_array_equal(loop.run_seeds(keys, "linear", "D", POOL, TARGET, NUMBERS, CALLS, candidates=9).rows, rows)
    assert len({tuple(row) for row in rows.tolist()}) == 3


def test_vmap_over_a_kernels_length_scale():
    def model(lengthscale):
        return models.GaussianProcess(gp.rbf(lengthscale, 1.0), learn=False)

    rows = jax.vmap(lambda scale: loop.run(KEY, model(scale), "ual", POOL, TARGET, NUMBERS, CALLS).rows)(
        jnp.array([0.2, 1.0])
    )
    expected = [list(learner_after(model(scale), "ual", NUMBERS, task="regression").answers) for scale in (0.2, 1.0)]
    assert rows.tolist() == expected
    assert expected[0] != expected[1]


def test_your_own_joint_criterion_sees_the_labelled_set_and_is_traced_once():
    @chex.assert_max_traces(n=1)
    def farthest(round, points, where):
        chex.assert_shape(round.samples(points), (100, len(POOL), 2))
        x, labelled = round.posterior.embed(points)[:, 0], round.posterior.embed(round.answers.x)[:, 0]
        start = abs(x[:, None] - labelled).min(1, where=round.answers.where, initial=jnp.inf)
        return select.greedy(
            lambda d: d, lambda d, pick, _: jnp.minimum(d, abs(x - x[pick])), start, round.batch, where
        )

    expected = [5]
    for _ in range(6):
        expected.append(abs(POOL[:, :1] - POOL[expected, 0]).min(1).argmax())
    for key in jax.random.split(KEY):
        criterion = criteria.Criterion(joint=farthest)
        trace = loop.run(key, "linear", criterion, POOL, TARGET, NUMBERS, 7, batch=3, initial=[5])
        assert trace.rows.tolist() == expected


def test_an_untraceable_model_runs_in_python_and_has_no_metric_before_its_first_fit():
    class Centroids(models.FromSamples):
        def fit(self, key, answers):
            x, y = answers.relevant()
            return np.stack([x[y == label].mean(0) for label in (0, 1)], 1)

        def samples(self, key, state, x):
            return jax.nn.log_softmax(np.arange(1, 4)[:, None, None] * (np.asarray(x) @ state))

    def chance(posterior):
        return np.exp(posterior.log_probs(POOL[:1]))[0, 1]

    trace = loop.run(KEY, Centroids(), "entropy", POOL, TARGET, TWO, CALLS, metric=chance)
    learner = learner_after(Centroids(), "entropy", TWO)
    assert trace.rows.tolist() == list(learner.answers)
    assert np.isnan(trace.metrics[0])
    assert_allclose(trace.metrics[-1], learner.predict_proba(POOL[:1])[0, 1], atol=1e-6)


def squared_exponential(a, b):
    return jnp.exp(-((a - b) ** 2).sum())


@pytest.mark.parametrize(
    ("model", "criterion", "answers"),
    [
        *((NETWORK, name, THREE) for name in ("random", "coreset", "entropy", "bald", "dial")),
        (FIXED_GP, "ial", 2 * THREE),
        (models.GaussianProcess(gp.rbf() + gp.linear()), "bald", NUMBERS),
        (models.GaussianProcess(squared_exponential), "ual", TWO),
        ("gp-svi", "ual", TWO),
        ("linear", "epig", NUMBERS),
    ],
)
def test_models_and_criteria_can_be_traced(model, criterion, answers):
    def run(key, pool, answers):
        return loop.run(key, model, criterion, pool, TARGET, answers, 4, batch=2).rows

    assert jax.eval_shape(run, KEY, POOL, answers).shape == (4,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"calls": 61}, "calls must be a whole number from 1 to 60"),
        ({"answers": TWO[1:]}, "60 numbers"),
        ({"answers": THREE, "classes": 2}, "needs classes=3"),
        ({"answers": NUMBERS, "task": "classification"}, "whole numbers"),
        ({"initial": [60]}, "from 0 to 59"),
        ({"capacity": 4}, "capacity must be"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        loop.run(KEY, "gp", "ual", POOL, TARGET, **{"answers": TWO, "calls": CALLS, **options})


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        ([-1], [0], "from 0 to 59"),
        ([1], [0.5], "whole number"),
        ([1, 2], [0], "a label for each"),
        ([1, 2, 3], [0, 1, 0], "room for 2"),
    ],
)
def test_a_bad_tell(rows, labels, message):
    with pytest.raises(ValueError, match=message):
        loop.tell(loop.init(KEY, "gp", "ual", POOL, capacity=2, fit=False), rows, labels)
