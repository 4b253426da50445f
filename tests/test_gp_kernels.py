import gp_oracles
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_gp_posterior import KEY, U, X, Y

from ital_jax import gp


def bump(a, b, lengthscale=1.2, variance=3.0):
    return variance * jnp.exp(-((a - b) ** 2).sum() / (2 * lengthscale**2))


def test_sums_and_products_are_those_of_the_matrices():
    kernel = np.float32(2) * gp.rbf(0.7) * gp.linear(bias=1.0) + 0.5 + bump
    a, b = jnp.asarray(X), jnp.asarray(U)
    expected = 2 * gp_oracles.rbf(X, U, 0.7, 1) * (X @ U.T + 1) + 0.5 + gp_oracles.rbf(X, U, 1.2, 3)
    assert_allclose(kernel(a, b), expected, atol=1e-5)
    assert_allclose(kernel.diagonal(a), kernel(a, a).diagonal(), rtol=1e-5)
    assert len({2.0 * gp.rbf() + bump, 2.0 * gp.rbf() + bump, 2.0 * gp.rbf() * bump, 3.0 * gp.rbf() + bump}) == 3


def test_a_function_is_fitted_and_differentiated_like_the_kernel_that_it_equals():
    def slopes(make):
        return jax.vmap(jax.grad(lambda scale: gp.fit(make(scale), X, Y).log_marginal))(jnp.array([0.5, 2.0]))

    assert_allclose(gp.ual(gp.fit(bump, X, Y), X, U), gp.ual(gp.fit(gp.rbf(1.2, 3.0), X, Y), X, U), atol=1e-5)
    assert_allclose(slopes(lambda s: 3.0 * gp.kernel(bump, s, 1)), slopes(lambda s: gp.rbf(s, 3.0)), atol=1e-3)


def test_a_combined_kernel_learns_each_part_and_keeps_integers():
    ours, expected = (gp.learn_kernel(kernel, X, Y) for kernel in (3.0 * gp.kernel(bump, 3.0, 1), gp.rbf(3.0, 3.0)))
    assert_allclose([ours.left.variance, *ours.right.params], [expected.variance, expected.lengthscale, 1], rtol=0.02)


def test_a_function_works_in_numpyro_and_for_more_classes():
    draws = gp.bayes.svi(KEY, bump, X, Y, draws=1000, steps=500)
    sampled = np.exp(gp.bayes.samples(KEY, draws, U, 1000)[..., 1]).mean(0)
    expected = gp.predict(gp.fit(bump, X, Y), U)
    assert_allclose(sampled, expected, atol=0.04)
    sampled = np.exp(gp.one_vs_rest.samples(KEY, gp.one_vs_rest.fit(bump, X, Y, 2), U, 1000)[..., 1]).mean(0)
    assert_allclose(sampled, expected, atol=0.06)


@pytest.mark.parametrize(
    "kernel",
    [2.0 * gp.rbf(2.0) * gp.matern(1.5) + gp.linear(), gp.linear(bias=1.0) * gp.rbf(), 0.5 * gp.kernel(bump, 0.6) + 1],
)
def test_samples_are_whole_functions_with_the_posterior_moments(kernel):
    posterior, pool = gp.fit(kernel, X[:5], Y[:5]), U + 0.2
    draws = np.asarray(gp.latent_samples(KEY, posterior, np.vstack([pool, U]), 4000, basis=U))
    assert_allclose(draws[:, :4].mean(0), gp.latent(posterior, pool)[0], atol=0.08)
    assert_allclose(draws[:, :4].var(0), gp.latent(posterior, pool)[1], rtol=0.12)
    assert_allclose(np.cov(draws.T)[:4, 4:], gp.covariance(posterior, pool, U), atol=0.12, rtol=0.1)
    assert_allclose(gp.latent_samples(KEY, posterior, pool[::-1], 4000, basis=U), draws[:, 3::-1], atol=5e-3)


@pytest.mark.parametrize(("features", "smoothness"), [(2, 2.5), (30, 0.5), (30, np.inf)])
def test_a_far_point_has_finite_scores_and_gradients_and_leaves_the_others_alone(features, smoothness):
    x, pool, target = np.split(np.float32(np.random.default_rng(0).normal(size=(17, features))), [10, 14])
    far = np.vstack([np.full((1, features), 1e20, np.float32), pool[1:]])

    def criteria(lengthscale, pool):
        posterior = gp.fit(gp.matern(lengthscale, 3.0, smoothness), x, x[:, 0] > 0)
        values = jnp.stack([gp.bald(posterior, pool), gp.ual(posterior, pool, target)])
        return values.sum(), values

    run = jax.jit(jax.grad(criteria, (0, 1), has_aux=True))
    gradients, values = run(features**0.5, far)
    assert all(np.isfinite(leaf).all() for leaf in (*gradients, values))
    assert_allclose(values[1, 0], 0, atol=1e-7)
    assert_allclose(values[:, 1:], run(features**0.5, pool)[1][:, 1:], atol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: -1.0 * gp.rbf(), "at least 0"),
        (lambda: gp.fit("rbf", X, Y), "function of two points"),
        (lambda: gp.fit(lambda a, b: a * b, X, Y), "one number"),
        (lambda: gp.fit(gp.rbf([1.0, 2.0, 3.0]), X, Y), "each of 2 features"),
    ],
)
def test_what_is_no_kernel_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
