from functools import partial

import gp_oracles
import jax
import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import entr
from scipy.stats import norm
from test_learner import ANSWERS, POOL, TARGET, X_TEST, Y_TEST

from ital_jax import IRRELEVANT, Learner, gp, models, simulate

_random = np.random.default_rng(0)
X, CANDIDATES, U = (_random.normal(size=(n, 2)) for n in (8, 4, 3))
CANDIDATES[0] = U[0] = [2, 2]  # perfectly correlated, and far from the labels
Y = X[:, 0] > 0


def pairs(variance):
    """The posterior of (f_x, f_u) for each candidate and target point."""
    points = np.vstack([X, CANDIDATES, U])
    mean, covariance = gp_oracles.ep(np.zeros(15), gp_oracles.rbf(points, points, 1.0, variance), 2 * Y - 1)
    return [[(mean[[i, k]], covariance[np.ix_([i, k], [i, k])]) for k in range(12, 15)] for i in range(8, 12)]


@pytest.mark.parametrize("variance", [0.1, 5.0, 300.0])
def test_information_equals_quadrature(variance):
    def information(pair):
        joint = gp_oracles.joint_labels(*pair)
        return entr(joint.sum(0)).sum() + entr(joint.sum(1)).sum() - entr(joint).sum()

    posterior, grid = gp.fit(gp.rbf(1.0, variance), X, Y), np.linspace(-8, 8, 8001)
    expected = [np.mean([information(pair) for pair in row]) for row in pairs(variance)]
    assert_allclose(gp.ual(posterior, CANDIDATES, U), expected, rtol=1e-3, atol=1e-7)
    f = np.array([mean[0] + np.sqrt(covariance[0, 0]) * grid for (mean, covariance), *_ in pairs(variance)])
    probs, weights = norm.cdf([-f, f]), norm.pdf(grid) / norm.pdf(grid).sum()
    entropy = entr(probs @ weights).sum(0)
    assert_allclose(gp.entropy(posterior, CANDIDATES), entropy, atol=1e-4)
    assert_allclose(gp.bald(posterior, CANDIDATES), entropy - entr(probs).sum(0) @ weights, atol=1e-4)


def ep_mean(mean, covariance, signs):
    return gp_oracles.ep(mean, covariance, signs, 15)[0][0]


def mode(mean, covariance, signs):
    values, vectors = np.linalg.eigh(covariance)
    root = vectors * np.sqrt(values.clip(0))
    found = minimize(lambda w: w @ w / 2 - norm.logcdf(signs * (mean + root @ w)[: len(signs)]).sum(), [0, 0], tol=1e-9)
    return (mean + root @ found.x)[0]


@pytest.mark.parametrize(
    ("estimate", "reduction", "variance"),
    [
        ("ep", "mean", 5.0),
        ("ep", "mean", 300.0),
        ("ep", "mean_log", 1.0),
        ("ep", "max", 5.0),
        ("map", "mean", 5.0),
        ("map", "mean", 300.0),
    ],
)
def test_ial_equals_a_converged_fit(estimate, reduction, variance):
    def normalizer(pair, *candidate_label):
        fit, target_first = {"ep": ep_mean, "map": mode}[estimate], (np.flip(pair[0]), np.flip(pair[1]))
        return sum(norm.cdf(sign * fit(*target_first, np.array([sign, *candidate_label]))) for sign in (-1, 1))

    rows = pairs(variance)
    table = oracles.reduce(np.array([[[normalizer(p, j) for p in row] for j in (-1, 1)] for row in rows]), reduction)
    now = oracles.reduce(np.array([normalizer(pair) for pair in rows[0]]), reduction)
    arguments, options = (
        (gp.fit(gp.rbf(1.0, variance), X, Y), CANDIDATES, U),
        {"reduction": reduction, "estimate": estimate, "sweeps": 3 if variance < 10 else 6},
    )
    assert_allclose(gp.ial_normalizer(*arguments, **options), table, atol=2e-4)
    assert_allclose(gp.ial(*arguments, **options), now - table.max(1), atol=2e-4)


CRITERIA = {
    "bald": lambda posterior, pool, _: gp.bald(posterior, pool) + gp.entropy(posterior, pool),
    "ual": gp.ual,
    "ial": gp.ial,
    "map": partial(gp.ial, estimate="map"),
}


@pytest.mark.parametrize("criterion", CRITERIA.values(), ids=CRITERIA)
def test_gradients_in_the_candidate_the_target_and_the_kernel(criterion, x64):
    def total(values):
        return criterion(gp.fit(gp.matern(values[0], values[1, 0]), X, Y), values[2:6], values[6:]).sum()

    values = np.vstack([[0.8, 1.5], [3.0, 0], CANDIDATES, U])
    # With both of the flags that hasten the tests' compilation, XLA gets BALD's gradient wrong by 0.5%.
    gradient = jax.jit(jax.grad(total), compiler_options={"xla_backend_optimization_level": 2})(values)
    for part in np.split(np.arange(9), [1, 2, 6]):
        direction = np.zeros_like(values)
        direction[part] = np.random.default_rng(0).normal(size=(len(part), 2))
        assert_allclose((gradient * direction).sum(), oracles.slope(total, values, direction, 1e-5), rtol=1e-4)


@pytest.mark.parametrize("criterion", [gp.ual, gp.ial])
def test_blocks_change_nothing_and_bound_memory(criterion):
    posterior, pool = gp.fit(gp.rbf(), X, Y), _random.normal(size=(20_001, 2))
    assert_allclose(criterion(posterior, pool, U)[-4:], criterion(posterior, pool[-4:], U), atol=1e-6)
    shapes = (jax.ShapeDtypeStruct((n, 2), np.float32) for n in (1_000_000, 1000))
    assert jax.jit(criterion).lower(posterior, *shapes).compile().memory_analysis().temp_size_in_bytes < 100e6


def test_one_vs_rest_adds_up_the_binary_criteria():
    y, kernel, used = np.arange(8) % 3, gp.rbf(1.0, 5.0), np.arange(5) < 3
    stacked, each = gp.one_vs_rest.fit(kernel, X, y, 5), [gp.fit(kernel, X, y == c) for c in range(3)]
    assert_allclose(
        gp.one_vs_rest.ual(stacked, CANDIDATES, U, used=used), sum(gp.ual(p, CANDIDATES, U) for p in each), atol=1e-5
    )
    assert_allclose(
        gp.one_vs_rest.bald(stacked, CANDIDATES, used=used), sum(gp.bald(p, CANDIDATES) for p in each), atol=1e-5
    )
    positive = np.stack([gp.predict(p, U) for p in each], 1)
    predicted = np.exp(gp.one_vs_rest.log_probs(stacked, U, used=used))
    assert_allclose(predicted[:, :3], positive / positive.sum(1, keepdims=True), atol=1e-4)
    tables = [gp.ial_normalizer(p, CANDIDATES, U) for p in each]
    now = sum(gp.ial(p, CANDIDATES, U) + table.max(1) for p, table in zip(each, tables, strict=True))
    worst = np.max([sum(table[:, int(c == j)] for c, table in enumerate(tables)) for j in range(3)], 0)
    assert_allclose(gp.one_vs_rest.ial(stacked, CANDIDATES, U, used=used), now - worst, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "criterion", "classes"),
    [("gp", "ual", 3), ("gp", "ial", 2), ("gp", "dial", 3), ("gp-nuts", "ial", 2), ("gp-svi", "dial", 3)],
)
def test_the_learner_uses_each_inference(model, criterion, classes):
    answers = [IRRELEVANT if classes == 2 and answer == "emu" else answer for answer in ANSWERS]
    keep = (Y_TEST != "emu") | (classes == 3)
    learner = Learner(POOL, TARGET, model=model, criterion=criterion)
    learner.tell(range(5), answers[:5])
    assert simulate(learner, answers, X_TEST[keep], Y_TEST[keep], 6)["accuracy"].iloc[-1] > 0.9


def test_a_gp_fit_depends_only_on_the_answers():
    stepwise, at_once = (Learner(POOL, TARGET, model=models.GaussianProcess()) for _ in range(2))
    simulate(stepwise, ANSWERS, X_TEST, Y_TEST, 23)
    at_once.tell(list(stepwise.answers), list(stepwise.answers.values()))
    assert_array_equal(at_once.predict_proba(X_TEST), stepwise.predict_proba(X_TEST))
