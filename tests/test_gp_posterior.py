import gp_oracles
import jax
import jax.numpy as jnp
import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from ital_jax import gp, scores
from ital_jax.gp import _probit

_random = np.random.default_rng(0)
X = _random.normal(size=(20, 2))
Y = (X[:, 0] * X[:, 1] + 0.3 * _random.normal(size=20) > 0) * 1
U = _random.normal(size=(4, 2))
KEY, KERNEL = jax.random.key(0), gp.rbf(1.2, 3.0)

# The log marginal likelihood and the predictions at U, from GPy 1.16.1's EP.
GPY = [
    (gp.rbf(np.array([0.8, 1.5]), 3.0), -13.461617, [0.710611, 0.690902, 0.710653, 0.813708]),
    (gp.matern(1.2, 3.0, 0.5), -13.367558, [0.784323, 0.658823, 0.601294, 0.757366]),
    (gp.matern(1.2, 3.0, 1.5), -13.464837, [0.804603, 0.676773, 0.623811, 0.810419]),
    (gp.matern(1.2, 3.0, 2.5), -13.525591, [0.799756, 0.685417, 0.645705, 0.827064]),
    (gp.linear(1.0, 3.0), -16.909457, [0.521169, 0.474819, 0.496053, 0.45744]),
]


def test_the_normal_functions_in_float32():
    z = jnp.linspace(-60, 12, 3001)
    exact = np.float64(z)
    r = np.exp(norm.logpdf(exact) - norm.logcdf(exact))
    assert_allclose(_probit.cdf(z), norm.cdf(exact), rtol=2e-5, atol=1e-36)
    assert_allclose(_probit.log_cdf(z), norm.logcdf(exact), rtol=2e-5)
    assert_allclose(_probit.mills(z), (r, exact + r), rtol=2e-5)


@pytest.mark.parametrize(("kernel", "log_marginal", "predictions"), GPY)
def test_ep_equals_gpy(kernel, log_marginal, predictions):
    posterior = gp.fit(kernel, X, Y)
    assert posterior.converged
    assert_allclose(posterior.log_marginal, log_marginal, atol=1e-4)
    assert_allclose(gp.predict(posterior, U), predictions, atol=1e-4)


@pytest.mark.parametrize("features", [2, 30])
@pytest.mark.parametrize(("lengthscale", "variance"), [(1e-2, 1e3), (1, 1e-2), (1, 1e3), (1e3, 1e3), (1e3, 1e-2)])
@pytest.mark.parametrize("labels", ["consistent", "contradictory", "one class"])
def test_float32_with_duplicates_equals_float64(features, lengthscale, variance, labels):
    x = np.float32(np.repeat(np.random.default_rng(1).normal(3, size=(8, features)), 5, 0))
    y = {"consistent": x[:, 0] > 3, "contradictory": np.arange(40) % 2 == 0, "one class": np.ones(40, bool)}[labels]
    posterior = gp.fit(gp.rbf(float(lengthscale), float(variance)), x, y)
    mean, covariance = gp_oracles.ep(
        np.zeros(40), gp_oracles.rbf(*[np.float64(x)] * 2, lengthscale, variance), 2 * y - 1, 25
    )
    assert posterior.converged
    assert_allclose(gp.predict(posterior, x), norm.cdf(mean / np.sqrt(1 + covariance.diagonal())), atol=2e-3)
    assert all(np.isfinite(score(posterior, x, x)).all() for score in (gp.ual, gp.ial))


def test_a_kernel_too_large_for_float32_gives_no_nan_and_says_so():
    x = np.float32(np.repeat(X[:8], 5, 0))
    posterior = gp.fit(gp.rbf(1e3, 1e6), x, np.arange(40) % 2 == 0)
    assert np.isfinite(gp.predict(posterior, x)).all()
    assert not posterior.converged


def test_no_labels_give_the_prior():
    for posterior in gp.fit(KERNEL, X[:0], Y[:0]), gp.fit(KERNEL, X, Y, where=np.zeros(20, bool)):
        assert_allclose(gp.latent(posterior, U), [[0] * 4, [3] * 4], atol=1e-6)
        assert posterior.log_marginal == 0
        assert (gp.ual(posterior, U, U) > 0).all()


def test_new_labels_warm_start_without_recompiling(compilations):
    sites = np.zeros((2, 20), np.float32)
    for count in range(1, 16):
        where = np.arange(20) < count
        posterior = gp.fit(KERNEL, np.where(where[:, None], X, np.nan), Y, where=where, sites=sites)
        sites = posterior.sites
    assert compilations.count("jit(fit)") == 1
    fresh = gp.fit(KERNEL, X[:15], Y[:15])
    assert_allclose(gp.latent(posterior, U), gp.latent(fresh, U), atol=1e-3)
    assert_allclose(posterior.log_marginal, fresh.log_marginal, atol=1e-4)


@pytest.mark.parametrize("kernel", [KERNEL, gp.matern(1.2, 3.0, 1.5), gp.linear(bias=1.0)])
def test_samples_have_the_posterior_moments_and_are_whole_functions(kernel):
    posterior = gp.fit(kernel, X, Y)
    draws = np.asarray(gp.latent_samples(KEY, posterior, U, 5000, features=4096))
    assert_allclose(draws.mean(0), gp.latent(posterior, U)[0], atol=0.06)
    assert_allclose(np.cov(draws.T), gp.covariance(posterior, U, U), atol=0.08, rtol=0.08)
    assert_allclose(gp.latent_samples(KEY, posterior, U[2:], 5000, features=4096), draws[:, 2:], atol=1e-3)


def test_the_learnt_kernel_maximises_the_posterior_and_few_labels_barely_move_it():
    def log_posterior(lengthscale, variance):
        prior = norm.logpdf(np.log([lengthscale / 3, variance / 3]) / [0.5, 1]).sum()
        return gp.fit(gp.rbf(float(lengthscale), float(variance)), X, Y).log_marginal + prior

    learnt = gp.learn_kernel(gp.rbf(3.0, 3.0), X, Y)
    grid = [log_posterior(a, b) for a in np.geomspace(0.3, 10, 15) for b in np.geomspace(0.1, 30, 15)]
    assert log_posterior(learnt.lengthscale, learnt.variance) > max(grid) - 0.01
    assert 1.5 < gp.learn_kernel(gp.rbf(3.0, 3.0), X, Y, where=np.arange(20) < 5).lengthscale < 6


@pytest.mark.parametrize("infer", ["nuts", "svi"])
def test_numpyro_agrees_with_ep(infer):
    padded = np.vstack([X, np.full((4, 2), np.nan)]), np.append(Y, [0] * 4)
    draws = getattr(gp.bayes, infer)(KEY, KERNEL, *padded, where=np.arange(24) < 20, learn=False, draws=4000)
    posterior, ep = gp.bayes.gaussian(draws), gp.fit(KERNEL, X, Y)
    assert_allclose(gp.predict(posterior, U), gp.predict(ep, U), atol=0.02)
    assert_allclose(gp.ual(posterior, X, U), gp.ual(ep, X, U), rtol=0.25, atol=5e-4)
    assert_allclose(gp.ial_normalizer(posterior, X, U), gp.ial_normalizer(ep, X, U), atol=0.02)
    pool, target = (gp.bayes.samples(KEY, draws, x, 2000) for x in (X, U))
    assert_allclose(scores.epig(pool, target), gp.ual(ep, X, U), rtol=0.3, atol=1e-3)


def test_nuts_with_hyperparameters_agrees_with_ep_over_a_grid():
    kernels = [gp.rbf(1.2 * np.exp(a / 2), 3 * np.exp(b)) for a in np.arange(-3, 3.1) for b in np.arange(-3, 3.1)]
    posteriors = [gp.fit(kernel, X, Y) for kernel in kernels]
    weights = np.outer(*[norm.pdf(np.arange(-3, 3.1))] * 2).ravel() * np.exp([p.log_marginal for p in posteriors])
    expected = np.average([gp.predict(p, U) for p in posteriors], 0, weights)
    draws = gp.bayes.nuts(KEY, KERNEL, X, Y, draws=2000)
    assert_allclose(np.exp(gp.bayes.samples(KEY, draws, U, 2000)[..., 1]).mean(0), expected, atol=0.03)
    assert_allclose(gp.predict(gp.bayes.gaussian(draws), U), expected, atol=0.06)


def test_the_gradient_of_the_marginal_likelihood(x64):
    def evidence(scales):
        return gp.fit(gp.matern(scales[:2], scales[2]), X, Y).log_marginal

    scales, direction = np.array([0.8, 1.5, 3.0]), np.array([1.0, -2.0, 0.5])
    assert_allclose(
        jax.jit(jax.grad(evidence))(scales) @ direction, oracles.slope(evidence, scales, direction), rtol=1e-5
    )


@pytest.mark.parametrize("wrong", [-1, 2, 0.5, np.nan])
@pytest.mark.parametrize("name", ["fit", "learn_kernel", "model", "nuts", "svi"])
def test_labels_other_than_0_and_1_are_refused(name, wrong):
    function = getattr(gp, name, None) or getattr(gp.bayes, name)
    key, y = [KEY] * (name in ("nuts", "svi")), np.append(Y[:-1], wrong)
    for labels in (y, jnp.asarray(y)):
        with pytest.raises(ValueError, match=f"must be 0 or 1, but one is {wrong}"):
            function(*key, KERNEL, X, y=labels)


def test_labels_that_are_padding_or_traced_are_not_checked():
    where = np.arange(20) < 15
    y = np.where(where, Y, -7)

    def evidence(y, where):
        return gp.fit(KERNEL, X, y, where=where).log_marginal

    assert evidence(y, where) == evidence(Y, where)
    assert jax.eval_shape(lambda y: evidence(y, None), y).shape == ()
    assert jax.eval_shape(lambda where: evidence(y, where), where).shape == ()
    unused = np.stack([Y, y])
    assert jax.eval_shape(lambda: gp.learn_kernel(KERNEL, X, unused, used=np.arange(2) < 1)).variance.shape == ()
    with pytest.raises(ValueError, match="one is -7"):
        evidence(y, np.arange(20) < 16)
