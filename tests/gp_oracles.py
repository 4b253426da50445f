"""The GP classifier's definitions, in NumPy and float64."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import norm


def rbf(a, b, lengthscale, variance):
    return variance * np.exp(-cdist(a / lengthscale, b / lengthscale, "sqeuclidean") / 2)


def ep(mean, covariance, signs, sweeps=60):
    """Sequential EP on the first `len(signs)` variables of a Gaussian: the posterior's mean and covariance."""
    mean, covariance, sites = np.array(mean, float), np.array(covariance, float), np.zeros((len(signs), 2))
    for _ in range(sweeps):
        for i, y in enumerate(signs):
            v = 1 / (1 / covariance[i, i] - sites[i, 0])
            m = v * (mean[i] / covariance[i, i] - sites[i, 1])
            z = y * m / np.sqrt(1 + v)
            r = np.exp(-z * z / 2 - np.log(2 * np.pi) / 2 - norm.logcdf(z))
            new_mean, new_variance = m + y * v * r / np.sqrt(1 + v), v - v * v * r * (z + r) / (1 + v)
            sites[i] = 1 / new_variance - 1 / v, new_mean / new_variance - m / v
            slope = covariance[i] / covariance[i, i]
            mean += slope * (new_mean - mean[i])
            covariance += np.outer(slope, slope) * (new_variance - covariance[i, i])
    return mean, covariance


def joint_labels(mean, covariance, points=801):
    """P(y_1, y_2) for two latents, by the trapezoid rule."""
    grid = np.linspace(-8, 8, points)
    weights = np.outer(*[norm.pdf(grid) / norm.pdf(grid).sum()] * 2)
    values, vectors = np.linalg.eigh(covariance)
    f = mean + np.stack(np.meshgrid(grid, grid), -1) @ (vectors * np.sqrt(values.clip(0))).T
    p = norm.cdf(np.stack([-f, f]))
    return np.einsum("ab,jab,lab->jl", weights, p[..., 0], p[..., 1], optimize=True)
