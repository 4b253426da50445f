import numpy as np
from numpy.testing import assert_allclose
from scipy.special import xlogy

from ital_jax._numerics import cosine, excess_log, xlogx


def test_xlogx_is_right_to_rounding_over_the_whole_range():
    x = np.concatenate([[0, 1], np.geomspace(1e-36, 1e36, 100_000), np.linspace(0.5, 2, 100_000)]).astype(np.float32)
    assert_allclose(xlogx(x), xlogy(np.float64(x), np.float64(x)), rtol=3e-7)
    assert np.isnan(xlogx(np.float32([np.nan]))).all()


def test_a_weak_dependence_is_not_lost_in_rounding():
    ratio = np.float32(1 + np.geomspace(1e-3, 0.1, 100))
    exact = np.float64(ratio)
    assert_allclose(excess_log(ratio), exact * np.log(exact) - exact + 1, rtol=1e-3)


def test_the_cosine():
    turns = np.linspace(-30, 30, 100_001, dtype=np.float32)
    assert_allclose(cosine(turns), np.cos(2 * np.pi * np.float64(turns)), atol=1e-6)
