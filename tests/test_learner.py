import gc
import weakref
from dataclasses import replace

import flax.linen as nn
import jax
import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ital_jax import IRRELEVANT, Learner, gp, models, nets, simulate

QUICK = models.Network(first_steps=60, steps=5, draws=10)


def blobs(size, seed=0, kinds=4):
    """Four clusters, of which the last is irrelevant."""
    random = np.random.default_rng(seed)
    y = np.arange(size) % kinds
    return np.float32(6 * np.eye(4)[y] + random.normal(size=(size, 4))), y


POOL, Y = blobs(400)
ANSWERS = [["cat", "dog", "emu", IRRELEVANT][y] for y in Y]
TARGET, _ = blobs(30, 1, 3)
X_TEST, Y_TEST = blobs(90, 2, 3)
Y_TEST = np.array(["cat", "dog", "emu"])[Y_TEST]


def told(count, **options):
    learner = Learner(POOL, TARGET, **{"model": QUICK, **options})
    learner.tell(range(count), ANSWERS[:count])
    return learner


class Hyperplanes:
    """A user's model, with fixed samples."""

    weights = np.random.default_rng(0).normal(size=(6, 4, 3)).astype(np.float32) / 3

    def fit(self, key, answers):
        return answers

    def log_probs(self, state, x):
        return self.samples(None, state, x)[0]

    def samples(self, key, state, x):
        return jax.nn.log_softmax(x @ self.weights)

    def embed(self, state, x):
        return x


@pytest.mark.parametrize("criterion", ["random", "entropy", "coreset", "bald", "epig", "dial"])
def test_each_criterion_learns(criterion):
    """Any picks would learn these clusters, so the scores must also follow the criterion's definition."""
    learner = told(3, criterion=criterion, model=replace(QUICK, draws=50))
    if criterion not in ("random", "coreset"):
        pool, target = (np.asarray(learner.posterior.samples(jax.random.key(1), x)) for x in (POOL, TARGET))
        expected = getattr(oracles, criterion)(*((pool, target) if criterion in ("epig", "dial") else (pool,)))
        # These are other dropout masks than the learner's, so the two agree only roughly.
        assert np.corrcoef(learner.score(range(400)), expected)[0, 1] > 0.3
        assert expected[learner.ask()[0]] > np.median(expected)
    curve = simulate(learner, ANSWERS, X_TEST, Y_TEST, 12)
    assert curve["calls"].tolist() == list(range(3, 13))
    assert curve["accuracy"].iloc[-1] > 0.9


@pytest.mark.parametrize("criterion", ["dial", "epig", lambda pool, target: -pool[0, :, 0]])
def test_the_pick_is_the_best_row_of_a_large_pool(criterion):
    pool, model = blobs(9001)[0], Hyperplanes()
    score = getattr(oracles, criterion) if isinstance(criterion, str) else criterion
    ranking = np.argsort(-score(model.samples(None, None, pool), model.samples(None, None, TARGET)))
    learner = Learner(pool, TARGET, model=model, criterion=criterion)
    learner.tell(ranking[:2], ["a", "b"])
    assert learner.ask().tolist() == [ranking[2]]


@pytest.mark.parametrize("model", [QUICK, models.Network(first_steps=20, steps=3, members=2)])
def test_a_fit_depends_only_on_the_answers(model):
    stepwise = told(3, model=model)
    simulate(stepwise, ANSWERS, X_TEST, Y_TEST, 60, batch=3)
    at_once = told(0, model=model)
    at_once.tell(list(stepwise.answers), list(stepwise.answers.values()))
    assert_array_equal(at_once.predict_proba(X_TEST), stepwise.predict_proba(X_TEST))
    assert_array_equal(at_once.ask(3), stepwise.ask(3))


def test_an_irrelevant_answer_costs_a_call_and_does_not_train_a_network():
    learner = told(3)
    before = learner.predict_proba(X_TEST)
    learner.tell([3], [IRRELEVANT])
    assert_array_equal(learner.predict_proba(X_TEST), before)
    assert simulate(learner, ANSWERS, X_TEST, Y_TEST, 4)[["calls", "relevant"]].values.tolist() == [[4, 3]]


def test_300_calls_compile_a_handful_of_times(compilations):
    traces = []

    class Counted(nn.Module):
        @nn.compact
        def __call__(self, x, train=False):
            traces.append(train)
            return nets.MLP(3, (16,))(x, train)

    learner = told(3, model=models.Network(Counted(), first_steps=5, steps=1, draws=5))
    simulate(learner, ANSWERS, X_TEST, Y_TEST, 300)
    assert len(traces) <= 12
    assert 0 < sum("train_step" in name for name in compilations) <= 2
    assert len(compilations) < 30


def test_labels_come_back_as_given_and_a_late_class_is_learnt():
    learner = told(0)
    learner.tell([0, 1], [70, "7"])
    assert learner.predict(POOL[:2]).tolist() == [70, "7"]
    learner.tell([2], [3])
    assert learner.classes == [70, "7", 3]
    assert learner.predict(POOL[:3]).tolist() == [70, "7", 3]
    assert_allclose(learner.predict_proba(POOL[:3]).sum(1), 1)


@pytest.mark.parametrize("count", [0, 1])
def test_without_two_classes_picks_spread_over_the_target(count):
    assert set(Y[:count]) | set(Y[told(count).ask(3 - count)]) == {0, 1, 2}


@pytest.mark.parametrize("criterion", ["random", "coreset", "dial"])
def test_more_rows_than_remain(criterion):
    learner = told(397, model=Hyperplanes(), criterion=criterion)
    rows = learner.ask(10)
    assert sorted(rows) == [397, 398, 399]
    learner.tell(rows, ["cat"] * 3)
    assert len(learner.ask(10)) == 0


def test_the_learner_says_when_samples_do_not_differ():
    with pytest.warns(UserWarning, match="do not differ"):
        told(3, model=nets.MLP(3, rate=0.0)).ask()


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        ([5, 400], ["a", "b"], "unknown row 400"),
        ([-1], ["a"], "unknown row -1"),
        ([1.5], ["a"], "unknown row 1.5"),
        ([5, 6], ["a"], "2 rows but 1 labels"),
        ([5, 6], ["a", float("nan")], "label of row 6"),
        ([5, 5], ["a", "b"], "two labels"),
    ],
)
def test_a_bad_tell_changes_nothing(rows, labels, message):
    learner = told(3)
    with pytest.raises(ValueError, match=message):
        learner.tell(rows, labels)
    assert learner.answers == dict(enumerate(ANSWERS[:3]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pool": np.where(np.arange(400)[:, None] == 7, np.inf, POOL)}, "row 7 of the pool"),
        ({"target": TARGET[:, :3]}, "rows of the target have the shape"),
        ({"target": TARGET[:0]}, "not be empty"),
        ({"criterion": "dail"}, "choose from random"),
        ({"model": "cnn"}, "needs images"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        Learner(**{"pool": POOL, "target": TARGET, **options})


def test_samples_that_are_not_log_probabilities_are_refused():
    class Logits(Hyperplanes):
        def samples(self, key, state, x):
            return x @ self.weights

    with pytest.raises(ValueError, match="not log-probabilities"):
        told(3, model=Logits()).ask()


def test_your_own_criterion_sees_no_columns_of_padding():
    def spread(pool, target):
        assert pool.shape[2] == target.shape[2] == 3
        return pool.std(0).max(-1)

    x = np.random.default_rng(0).normal(size=(40, 2))
    learner = Learner(x, criterion=spread)
    learner.tell([0, 1, 2], ["a", "b", "c"])
    assert np.isfinite(learner.score(learner.ask(2))).all()


@pytest.mark.parametrize(("model", "criterion"), [(QUICK, "dial"), (QUICK, "epig"), (None, None)])
def test_a_rows_score_does_not_depend_on_the_other_rows(model, criterion):
    learner = told(6, model=model, criterion=criterion)
    alone = learner.score([7])
    assert alone > 0
    assert_allclose([learner.score([300, 7])[1], learner.score(range(100))[7]], alone[0], rtol=1e-3)


def test_a_fit_that_did_not_converge_warns():
    learner = Learner(POOL, TARGET, model=models.GaussianProcess(gp.rbf(1.0, 1e9), learn=False))
    learner.tell([0, 1], ["cat", "dog"])
    with pytest.warns(UserWarning, match="did not converge"):
        learner.predict(TARGET)


def test_a_dropped_learner_frees_its_model_at_once():
    learner = Learner(POOL)
    learner.tell(range(10), Y[:10])
    learner.ask()
    kernel = weakref.ref(learner.posterior.model.pool.kernel)
    gc.disable()
    try:
        del learner
        assert kernel() is None
    finally:
        gc.enable()
