import gp_oracles
import jax
import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import entr
from scipy.stats import multivariate_normal, norm

from ital_jax import gp, linear, scores
from ital_jax.gp import regression

_random = np.random.default_rng(0)
X, POOL, U = (_random.normal(size=(n, 2)) for n in (12, 30, 4))
Y = np.sin(2 * X[:, 0]) + 0.3 * _random.normal(size=12)
KEY, KERNEL, NOISE = jax.random.key(0), gp.rbf(0.8, 2.0), 0.3


def evidence(lengthscale, variance, noise):
    return multivariate_normal(cov=gp_oracles.rbf(X, X, lengthscale, variance) + noise * np.eye(12)).logpdf(Y)


def information(first, second):
    """I(y_1; y_2) on a grid, for the equal mixture of samples shaped [samples, 2]."""
    grid = np.linspace(-8, 8, 41)
    a, b = (0.4 * norm.pdf(grid, each[:, :1], np.sqrt(each[:, 1:])) for each in (first, second))
    return entr(a.mean(0)).sum() + entr(b.mean(0)).sum() - entr(a.T @ b / len(a)).sum()


def test_the_fit_is_gaussian_conditioning_whatever_the_padding_holds():
    gram, across = (gp_oracles.rbf(X, other, 0.8, 2.0) for other in (X, U))
    solved = np.linalg.solve(gram + NOISE * np.eye(12), across)
    padded = np.vstack([np.full((3, 2), np.nan), X]), np.append([np.nan] * 3, Y)
    for posterior in regression.fit(KERNEL, X, Y, NOISE), regression.fit(KERNEL, *padded, NOISE, where=padded[1] < 9):
        assert_allclose(regression.predict(posterior, U), [Y @ solved, 2.3 - (across * solved).sum(0)], atol=1e-5)
        assert_allclose(posterior.log_marginal, evidence(0.8, 2.0, NOISE), rtol=1e-5)


def test_no_labels_give_the_prior():
    posterior = regression.fit(KERNEL, X[:0], Y[:0], NOISE)
    assert_allclose(regression.predict(posterior, U), [[0] * 4, [2.3] * 4], atol=1e-6)
    assert posterior.log_marginal == 0
    assert regression.batch(posterior, POOL, U, 2)[0] == regression.ual(posterior, POOL, U).argmax()
    assert np.isfinite(regression.samples(KEY, posterior, U, 3)).all()


def test_duplicates_with_almost_no_noise_are_interpolated():
    posterior = regression.fit(KERNEL, np.repeat(X, 20, 0), np.repeat(Y, 20), 1e-12)
    assert_allclose(regression.predict(posterior, X)[0], Y, atol=0.02)
    assert np.isfinite(regression.ual(posterior, X, X)).all()


def test_learning_finds_the_most_probable_kernel_and_noise():
    def loss(logs):
        return -evidence(*np.exp(logs)) - norm.logpdf(logs, np.log([0.8, 2.0, NOISE]), [0.5, 1, 2]).sum()

    kernel, noise = regression.learn(KERNEL, X, Y, NOISE)
    assert_allclose([kernel.lengthscale, kernel.variance, noise], np.exp(minimize(loss, [0, 0, -1]).x), rtol=0.01)


def test_a_linear_kernel_gives_the_linear_designs(x64):
    ridge, where = 0.5, np.arange(30) % 5 > 0
    posterior = regression.fit(gp.linear(variance=NOISE / ridge), X[:2], Y[:2], NOISE)
    assert_allclose(regression.predict(posterior, U), linear.predict(linear.fit(X[:2], Y[:2], ridge, NOISE), U))
    ours = {
        "D": 2 * regression.bald(posterior, POOL),
        "UAL": 2 * regression.ual(posterior, POOL, U),
        "V": regression.ial(posterior, POOL, U),
        "G": regression.ial(posterior, POOL, U, reduction="max"),
    }
    for design, score in ours.items():
        assert_allclose(score, linear.score(POOL, design, U, ridge, labelled=X[:2]), rtol=1e-8)
    for criterion, design in {"bald": "D", "ual": "UAL", "ial": "V"}.items():
        expected = linear.design(POOL, 6, design, U, ridge, labelled=X[:2], where=where, sweeps=0)
        assert_array_equal(regression.batch(posterior, POOL, U, 6, criterion, where=where), expected)


def test_a_batch_is_what_refitting_after_each_pick_gives():
    picks = np.asarray(regression.batch(regression.fit(KERNEL, X, Y, NOISE), POOL, U, 6))
    for count, pick in enumerate(picks):
        x, where = np.vstack([X, POOL[picks]]), np.arange(18) < 12 + count
        gains = np.array(regression.ual(regression.fit(KERNEL, x, np.zeros(18), NOISE, where=where), POOL, U))
        gains[picks[:count]] = -1
        assert pick == gains.argmax()


def test_the_closed_forms_and_the_sampled_scores_agree_with_quadrature():
    posterior = regression.fit(KERNEL, X, Y, NOISE)
    pool, target = (np.float64(regression.samples(KEY, posterior, x, 4000, features=2048)) for x in (U + 0.2, U))
    mean, variance = regression.predict(posterior, U)
    assert_allclose(target[..., 0].mean(0), mean, atol=0.07)
    assert_allclose(target[..., 0].var(0) + target[0, :, 1], variance, rtol=0.08)
    epig = [np.mean([information(x, u) for u in target.swapaxes(0, 1)]) for x in pool.swapaxes(0, 1)]
    assert max(epig) > 0.02
    assert_allclose(scores.gaussian_epig(pool, target), epig, rtol=0.05, atol=1e-3)
    assert_allclose(regression.ual(posterior, U + 0.2, U), epig, rtol=0.2, atol=2e-3)
    assert_allclose(scores.gaussian_bald(pool), regression.bald(posterior, U + 0.2), rtol=0.1)


def test_gaussian_bald_is_a_close_upper_bound_when_the_variances_differ():
    pool = np.stack([_random.normal(size=(500, 3)), _random.uniform(0.3, 2, (500, 3))], -1)
    density = 0.05 * norm.pdf(np.linspace(-12, 12, 481), pool[..., :1], np.sqrt(pool[..., 1:]))
    excess = scores.gaussian_bald(pool) - (entr(density.mean(0)).sum(1) - entr(density).sum(2).mean(0))
    assert ((excess > 0) & (excess < 0.01)).all()
    sharp = pool * [1, 1e-12]
    assert np.isfinite(scores.gaussian_epig(sharp, sharp)).all()


def test_gradients(x64):
    def total(values):
        posterior = regression.fit(gp.matern(values[0], values[1, 0]), X, Y, values[1, 1], where=np.arange(12) < 9)
        pool, target = values[2:6], values[6:]
        drawn = [regression.samples(KEY, posterior, x, 8, features=16) for x in (pool, target)]
        exact = regression.bald(posterior, pool) + regression.ual(posterior, pool, target)
        return posterior.log_marginal + (exact + scores.gaussian_bald(drawn[0]) + scores.gaussian_epig(*drawn)).sum()

    values = np.vstack([[0.8, 1.5], [2.0, NOISE], POOL[:4], U])
    direction = np.random.default_rng(1).normal(size=values.shape)
    slope = oracles.slope(jax.jit(total), values, direction, 1e-6)
    assert_allclose((jax.jit(jax.grad(total))(values) * direction).sum(), slope, rtol=1e-5)


def test_memory_is_bounded():
    posterior = regression.fit(KERNEL, X, Y, NOISE)
    points = [jax.ShapeDtypeStruct((n, 2), np.float32) for n in (1_000_000, 1000)]
    drawn = [jax.ShapeDtypeStruct((20, n, 2), np.float32) for n in (1_000_000, 1000)]
    for function, shapes in (lambda *x: regression.batch(posterior, *x, 8), points), (scores.gaussian_epig, drawn):
        assert jax.jit(function).lower(*shapes).compile().memory_analysis().temp_size_in_bytes < 100e6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: regression.fit(KERNEL, X, Y, 0.0), "noise"),
        (lambda: regression.learn(KERNEL, X, Y * np.nan, NOISE), "finite"),
        (lambda: regression.fit(KERNEL, X, Y[:, None], NOISE), "y must be shaped"),
        (lambda: regression.batch(regression.fit(KERNEL, X, Y, NOISE), POOL, None, 2), "needs a target"),
        (lambda: scores.gaussian_bald(np.ones((4, 5, 3))), "pool"),
        (lambda: scores.gaussian_epig(np.ones((4, 5, 2)), np.ones((3, 5, 2))), "target"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
