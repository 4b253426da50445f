import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from ital_jax import scores, separators

NOISY = np.array([[0.98, 0.02], [0.1, 0.9]])


def angle(a, b):
    return 2 * np.arcsin(min(np.linalg.norm(a - b / np.linalg.norm(b)) / 2, 1)) / np.pi


def oracle_of(normal, transition, calls):
    random = np.random.default_rng(0)

    def oracle(x):
        calls.append(x)
        return random.choice(len(transition[0]), p=transition[int(normal @ x > 0)])

    return oracle


@pytest.mark.parametrize("reduction", ["mean", "mean_log"])
def test_theorem_8_ial_on_a_barrier_is_binary_search(reduction):
    thresholds, x, picks = (np.arange(64) + 0.5) / 64, np.arange(1, 64) / 64, []
    truth = thresholds[41]
    while len(thresholds) > 1:
        samples = separators.barrier_samples(np.resize(thresholds, 64), x, np.eye(2))
        picks.append(x[scores.dial(samples, samples, reduction=reduction).argmax()])
        thresholds = thresholds[(picks[-1] > thresholds) == (picks[-1] > truth)]
    assert (64 * np.array(picks)).tolist() == [32, 48, 40, 44, 42, 41]


def test_the_step_posterior_equals_bayes_on_a_grid():
    transition, random = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]), np.random.default_rng(0)
    grid, threshold = (np.arange(200_000) + 0.5) / 200_000, separators.Threshold.empty(12)
    density = np.ones_like(grid)
    for x, y in zip([0.5, 0.5, *random.random(7)], random.integers(3, size=9), strict=True):
        threshold, density = threshold.update(x, y), density * transition[(x > grid) * 1, y]
    posterior, cdf = threshold.posterior(jnp.asarray(transition)), density.cumsum() / density.sum()
    assert_allclose(
        [posterior.quantile(level) for level in (0.1, 0.5, 0.9)], np.interp([0.1, 0.5, 0.9], cdf, grid), atol=1e-4
    )
    assert_allclose(posterior.spread(0.4), np.average(abs(grid - 0.4), weights=density), atol=1e-4)
    samples = separators.barrier_samples(np.interp(grid[50::100], cdf, grid), grid[50::100], transition)
    assert_allclose(posterior.information(jnp.asarray(transition)), scores.bald(samples).mean(), atol=1e-3)


@pytest.mark.parametrize(
    ("transition", "rule", "bound"), [(NOISY, "pivoted", 1e-9), (None, "pivoted", 1e-7), (NOISY, "thesis", 1e-5)]
)
@pytest.mark.parametrize("normal", [[-3, 1, 2, -1, 0.5], [1, 0, 0, 0, 0], [0, 0, 0, 0, -1], [0, 1, 0, -1, 0]])
def test_any_normal_is_found(normal, transition, rule, bound):
    calls = []
    found = separators.learn_halfspace(oracle_of(np.array(normal), NOISY, calls), 5, 503, transition, rule=rule)
    assert angle(found, np.array(normal)) < bound
    assert len(calls) <= 503
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize(
    ("dim", "transition"), [(1, NOISY), (2, np.eye(2)), (3, NOISY[::-1]), (3, np.array([[0.7, 0.3, 0], [0, 0.3, 0.7]]))]
)
def test_other_channels_and_a_budget_beyond_the_precision(dim, transition):
    normal, calls = -np.arange(1.0, dim + 1), []
    assert (
        angle(separators.learn_halfspace(oracle_of(normal, transition, calls), dim, 3000, transition), normal) < 1e-13
    )
    assert len(calls) < 1000


@pytest.mark.parametrize("rule", ["pivoted", "thesis"])
def test_the_pure_steps_vmap_over_trials(rule):
    def trial(key, normal):
        return separators.play(key, separators.start(key, 4, 400, NOISY, rule=rule), normal, NOISY, 400).normal()

    normals = np.random.default_rng(0).normal(size=(8, 4))
    found = jax.vmap(trial)(jax.random.split(jax.random.key(0), 8), normals)
    assert max(map(angle, found, normals)) < 1e-4


@pytest.mark.parametrize(
    ("answer", "budget", "transition", "message"),
    [
        (0, 503, [[0.9, 0.2], [0.1, 0.8]], "not stochastic"),
        (0, 503, [[0.3, 0.7], [0.3, 0.7]], "no information"),
        (0, 503, np.eye(3), "a row for v = 0 and for v = 1"),
        (0, 9, NOISY, "budget for 5 dimensions"),
        (-1, 503, NOISY, "answered -1"),
        (0.5, 503, None, "answered 0.5"),
    ],
)
def test_bad_input(answer, budget, transition, message):
    with pytest.raises(ValueError, match=message):
        separators.learn_halfspace(lambda x: answer, 5, budget, transition)
