"""The estimate of the error, by simulated coverage, and what `Learner` builds on left-out labels."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression, Ridge

from ital_jax import IRRELEVANT, Learner, estimates

X = np.random.default_rng(0).normal(size=(500, 20)).astype(np.float32)


@pytest.mark.parametrize("overconfidence", [0.0, 0.5])
@pytest.mark.parametrize("labels", [40, 300])
def test_the_interval_covers_when_labels_are_picked_for_their_doubt(overconfidence, labels):
    random, covered = np.random.default_rng(0), []
    for _ in range(100):
        doubt = random.beta(random.uniform(0.3, 1), 2, 1000) / 2 + 1e-4
        chance = expit(logit(doubt) + overconfidence)
        picked = random.choice(1000, labels, replace=False, p=doubt / doubt.sum())
        found = estimates.error_rate(doubt[picked], random.random(labels) < chance[picked], doubt, np.ones(1000))
        covered.append(found.low <= chance.mean() <= found.high)
        assert found.high - found.low < (0.42 if labels < 100 else 0.2)
    assert np.mean(covered) >= 0.88


def test_the_interval_of_the_rmse_covers_when_the_variance_is_wrong():
    random, covered = np.random.default_rng(0), []
    for _ in range(100):
        variance = random.lognormal(0, 0.5, 1000)
        squared = 2 * variance[:60] * random.standard_t(8, 60) ** 2 * 6 / 8
        found = estimates.root_mean_square(variance[:60], squared, variance, np.ones(1000))
        covered.append(found.low <= np.sqrt(2 * variance.mean()) <= found.high)
        assert found.high / found.low < 3.5
    assert np.mean(covered) >= 0.88


def test_the_estimators_can_be_traced():
    doubt = np.linspace(0.01, 0.5, 50)
    for estimator, losses in ((estimates.error_rate, doubt > 0.4), (estimates.root_mean_square, doubt[::-1])):
        arguments = doubt, losses, doubt, np.ones(50)
        assert_allclose(jax.jit(estimator)(*arguments), estimator(*arguments), rtol=1e-3)


@pytest.mark.parametrize("model", [None, LogisticRegression(C=100)], ids=["default", "overconfident"])
def test_a_learners_estimate_covers_its_error(model):
    y = X[:, 0] + X[:, 1] + np.random.default_rng(1).normal(size=500) > 0
    learner = Learner(X, model=model)
    learner.tell(range(100), y[:100])
    estimate = learner.estimate()
    assert estimate.low < (learner.predict(X[100:]) != y[100:]).mean() < estimate.high < 0.5
    assert learner.expected_error() == estimate.error and 0 < estimate.gain < estimate.error / 2


def test_for_numbers_the_estimate_is_the_rmse():
    y = 50 * (X[:, 0] + np.random.default_rng(1).normal(size=500))
    learner = Learner(X, model=Ridge())
    learner.tell(range(100), y[:100])
    assert (
        learner.estimate().low < np.sqrt(np.mean((learner.predict(X[100:]) - y[100:]) ** 2)) < learner.estimate().high
    )


def test_no_claim_is_made_that_the_labels_do_not_support():
    learner = Learner(X)
    for count, message in ((5, "at least 10 labels"), (50, "labels that differ")):
        learner.tell(range(count), ["no"] * count)
        assert np.isnan(learner.expected_error()) and message in learner.estimate().caveat
    learner.tell([50], ["yes"])
    assert learner.estimate().high > 0.03 and "under 5 labels of 'yes'" in learner.estimate().caveat


def test_flipped_labels_are_the_first_suspects():
    y, flipped = X[:120, 0] > 0, np.argsort(-abs(X[:120, 0]))[:72:12]
    y[flipped] = ~y[flipped]
    learner = Learner(X)
    learner.tell(range(120), y)
    assert {suspect.row for suspect in learner.suspects()[:8]} >= set(flipped.tolist())


@pytest.mark.parametrize("other", [IRRELEVANT, "exclude"])
def test_a_search_finds_a_rare_class_and_then_says_to_stop(other):
    wanted = X[:, 0] > 1.4
    learner, rows = Learner(X, find="include"), [wanted.argmax(), wanted.argmin()]
    while len(learner.answers) < 100:
        learner.tell(rows, ["include" if wanted[row] else other for row in rows])
        rows = learner.ask(10)
    assert learner.search().found == wanted.sum() and not learner.search().can_stop
    rest = [row for row in range(450) if row not in learner.answers]
    learner.tell(rest, [other] * len(rest))
    assert learner.search().can_stop


def test_rows_that_are_still_out_steer_the_next_picks_away():
    pool = np.repeat(X[:40], 5, 0) + 0.01 * X[:200]
    learner = Learner(pool)
    learner.tell([0, 5, 10, 15], ["a", "b", "a", "b"])
    out = learner.ask(4)
    assert not set(learner.ask(4, pending=out) // 5) & set(out // 5)
    assert set(learner.ask(4, exclude=out) // 5) & set(out // 5)
