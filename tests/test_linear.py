import itertools

import jax
import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.stats import norm

from ital_jax import IRRELEVANT, Learner, linear, simulate

each_criterion = pytest.mark.parametrize("criterion", linear.CRITERIA)


def rows(seed, count, features=3):
    return np.random.default_rng(seed).normal(size=(count, features)).astype(np.float32)


def objective(x, criterion, target, ridge=1e-3):
    x, target = np.float64(x), np.float64(target)
    root = np.linalg.inv(np.linalg.qr(np.vstack([x, np.sqrt(ridge) * np.eye(x.shape[1])]), "r"))
    h = ((target @ root) ** 2).sum(1)
    values = {"A": (root**2).sum(), "D": 2 * np.linalg.slogdet(root)[1], "V": h.mean(), "G": h.max()}
    return {**values, "UAL": np.log1p(h).mean()}[criterion]


@each_criterion
def test_a_score_is_the_fall_in_the_objective_and_has_its_gradient(criterion, x64):
    pool, target, known = (np.float64(rows(seed, count)) for seed, count in enumerate((9, 5, 2)))
    now = objective(known, criterion, target)
    assert_allclose(linear.objective(known, criterion, target), now)

    def expected(pool):
        return np.array([now - objective(np.vstack([known, row]), criterion, target) for row in pool])

    def ours(pool):
        return linear.score(pool, criterion, target, labelled=known)

    assert_allclose(ours(pool), expected(pool), rtol=1e-7)
    slope = oracles.slope(lambda pool: expected(pool).sum(), pool, rows(5, 9).astype(float))
    assert_allclose((jax.grad(lambda pool: ours(pool).sum())(pool) * rows(5, 9)).sum(), slope, rtol=1e-4)


POOLS = {
    "plain": rows(0, 150, 6),
    "rank-deficient": rows(0, 150, 3) @ rows(1, 3, 6),
    "badly scaled": rows(0, 150, 6) * np.float32([1e-3, 1e-1, 1, 1e1, 1e3, 1e4]),
    "duplicated": np.repeat(rows(0, 15, 6), 10, 0),
}


@each_criterion
@pytest.mark.parametrize("pool", POOLS.values(), ids=POOLS)
def test_each_greedy_pick_is_the_best_in_float64(criterion, pool):
    picks = np.asarray(linear.design(pool, 14, criterion, sweeps=0))
    assert len(set(picks)) == 14
    for count in range(14):
        others = np.setdiff1d(np.arange(len(pool)), picks[:count])
        values = {row: objective(pool[[*picks[:count], row]], criterion, pool) for row in others}
        assert values[picks[count]] <= min(values.values()) + 2e-3 * abs(min(values.values()))


@each_criterion
def test_exchanges_come_close_to_enumeration(criterion):
    def excess(seed, sweeps):
        pool, target, known = rows(seed, 9), rows(seed + 100, 4) + 1, rows(seed + 200, 1)
        picks = np.asarray(linear.design(pool, 4, criterion, target, labelled=known, sweeps=sweeps))
        designs = [picks, *map(list, itertools.combinations(range(9), 4))]
        ours, *all_values = (objective(np.vstack([known, pool[design]]), criterion, target) for design in designs)
        assert len(set(picks)) == 4
        return (ours - min(all_values)) / (1 if criterion == "D" else min(all_values))

    greedy, exchanged = (np.array([excess(seed, sweeps) for seed in range(20)]) for sweeps in (0, 5))
    assert (exchanged <= greedy + 1e-5).all()
    assert np.mean(exchanged < 1e-5) >= 0.7
    assert exchanged.sum() < greedy.sum()


def test_a_large_pool_is_its_own_target():
    pool = rows(0, 5000) * np.float32([1, 2, 3])
    first = int(linear.design(pool, 1, ridge=10.0, sweeps=0)[0])
    assert first == linear.score(pool, ridge=10.0).argmax()


def test_pnml_from_its_definition(x64):
    """Γ integrates, over the label, the density that a fit with that label gives it. So IAL (4.6) is V."""
    x, y, u = np.float64(rows(0, 5)), np.float64(rows(1, 5)[:, 0]), np.float64(rows(2, 1))

    def genie(label):
        both = np.vstack([x, u])
        return norm.pdf(
            label, (u @ np.linalg.solve(both.T @ both + 0.5 * np.eye(3), both.T @ np.append(y, label)))[0], 2
        )

    posterior, normalizer = linear.fit(x, y, 0.5, noise=4.0), quad(genie, -200, 200)[0]
    assert_allclose(linear.pnml_normalizer(posterior, u), normalizer)
    assert_allclose(1 + linear.objective(x, "V", u, 0.5), normalizer)
    mean, variance = linear.pnml_predict(posterior, u)
    assert_allclose(norm.pdf(1.3, mean, np.sqrt(variance)), genie(1.3) / normalizer)


def test_ual_and_bald_from_the_joint_gaussian():
    pool, target, known = rows(0, 6), rows(1, 4), rows(2, 2)
    q = np.linalg.inv(np.float64(known).T @ known + np.eye(3))
    variance_x, variance_u = (1 + np.einsum("id,de,ie->i", x, q, x) for x in (pool, target))
    information = -np.log(1 - (pool @ q @ target.T) ** 2 / np.outer(variance_x, variance_u)).mean(1) / 2
    assert_allclose(linear.score(pool, "UAL", target, 1.0, labelled=known) / 2, information, rtol=1e-4)
    assert_allclose(linear.score(pool, "D", ridge=1.0, labelled=known) / 2, np.log(variance_x) / 2, rtol=1e-4)


@given(seed=st.integers(0, 1000))
def test_v_bounds_ual_and_g_bounds_v(seed):
    ual, v, g = (linear.objective(rows(seed, 4), name, rows(seed + 1, 6)) for name in ("UAL", "V", "G"))
    assert ual <= np.log1p(v) <= v <= g


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: linear.fit(rows(0, 5), rows(1, 5)), "y"),
        (lambda: linear.score(rows(0, 5), target=rows(1, 5, 2)), "target"),
        (lambda: linear.design(rows(0, 5), 2, labelled=rows(1, 5)[0]), "labelled"),
        (lambda: linear.design(rows(0, 5), 2, where=np.ones(4, bool)), "where"),
    ],
)
def test_a_wrong_shape_is_refused_by_name(call, name):
    with pytest.raises(ValueError, match=f"^{name} must be shaped"):
        call()


def test_the_learner_does_regression():
    pool, test, weights = rows(0, 200) * [1, 100, 0.01] + 50, rows(1, 30) * [1, 100, 0.01] + 50, [2, -0.03, 100]
    learner = Learner(pool, test[:10], model="linear")
    learner.tell([0], [IRRELEVANT])
    with pytest.raises(ValueError, match="finite number"):
        learner.tell([1], ["tall"])
    curve = simulate(learner, pool @ weights + 7, test[10:], test[10:] @ weights + 7, 13, batch=4)
    assert curve["rmse"].iloc[-1] < 0.01
