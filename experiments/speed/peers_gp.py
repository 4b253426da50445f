"""The probit GP's closed forms in PyTorch, from the same posterior and an RBF kernel. `rows` is the size of a block."""

import math

import numpy as np
import torch
from torch.special import entr, ndtr

from experiments.speed.peers import tensor


class Posterior:
    def __init__(self, ours):
        self.x, self.weights, self.root = (tensor(part) for part in (ours.x, ours.weights, ours.root))
        self.scale, self.variance = float(ours.kernel.lengthscale), float(ours.kernel.variance)

    def kernel(self, a, b):
        distances = torch.addmm((a * a).sum(1, keepdim=True) + (b * b).sum(1), a, b.T, alpha=-2)
        return self.variance * (distances * (-0.5 / self.scale**2)).exp()

    def at(self, x):
        """The mean, the variance and the whitened covariance with the labels."""
        prior = self.kernel(x, self.x)
        projection = prior @ self.root.T
        return prior @ self.weights, self.variance - (projection * projection).sum(1), projection

    def pairs(self, score, pool, target, rows):
        mean_u, variance_u, projection_u = self.at(target)

        def block(x):
            mean, variance, projection = self.at(x)
            covariance = self.kernel(x, target) - projection @ projection_u.T
            return score((mean[:, None], variance[:, None]), (mean_u, variance_u), covariance)

        return torch.cat([block(x) for x in pool.split(rows)])


def predict(pool, posterior, rows):
    return torch.cat([ndtr(mean * (1 + variance).rsqrt()) for mean, variance, _ in map(posterior.at, pool.split(rows))])


def bald(pool, posterior, rows):
    """(2.39) as printed, without our correction."""

    def block(mean, variance, _):
        p, width = ndtr(mean * (1 + variance).rsqrt()), math.pi * math.log(2) / 2
        shrink = width / (variance + width)
        return entr(p) + entr(1 - p) - math.log(2) * shrink.sqrt() * (-(mean**2) * shrink / (2 * width)).exp()

    return torch.cat([block(*posterior.at(x)) for x in pool.split(rows)])


def ual(pool, posterior, target, rows):
    """Plackett's integral over ρ = sin t, on twelve nodes as in ours."""

    def score(x, u, covariance):
        (a, s), (b, t) = ((mean * (1 + variance).rsqrt(), (1 + variance).rsqrt()) for mean, variance in (x, u))
        end, squares, product, total = (covariance * s * t).asin(), (a * a + b * b) / 2, a * b, 0
        for node, weight in zip(*np.polynomial.legendre.leggauss(12), strict=True):
            sine = (end * ((node + 1) / 2)).sin()
            total = total + weight * ((product * sine - squares) / (1 - sine * sine)).exp()
        excess, information = total * end / (4 * math.pi), 0
        for j, k in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
            apart = (ndtr(j * a) * ndtr(k * b)).clamp_min(1e-30)
            joint = (apart + j * k * excess).clamp_min(1e-30)
            information = information + joint * (joint / apart).log()
        return information.mean(1)

    return posterior.pairs(score, pool, target, rows)


def regression_ual(pool, posterior, noise, target, rows):
    def score(x, u, covariance):
        return covariance.square_().div_(x[1] + noise).div_(-u[1] - noise).log1p_().mean(1) / -2

    return posterior.pairs(score, pool, target, rows)


def ial_normalizer(pool, posterior, target, rows):
    """The same three sweeps of two-site EP."""

    def site(mean, variance):
        s = (1 + variance).sqrt()
        z = mean / s
        r = (-0.5 * z * z).exp() / (1.2533141 * (z * -0.70710678).erfc())
        w = r * (z + r)
        gain = 1 / (1 + variance * (1 - w))
        return w * gain, (w * mean + r * s) * gain

    def observe(this, other, c, precision, shift):
        gain = c / (1 + precision * other[1])
        return this[0] + gain * (shift - precision * other[0]), this[1] - gain * c * precision

    def fitted(x, u, c):
        cavity = observe(u, x, c, *site(*x))
        for _ in range(2):
            cavity = observe(u, x, c, *site(*observe(x, u, c, *site(*cavity))))
        return ndtr(observe(cavity, cavity, cavity[1], *site(*cavity))[0]).mean(1)

    def score(x, u, c):
        columns = [sum(fitted((j * x[0], x[1]), (k * u[0], u[1]), j * k * c) for k in (-1, 1)) for j in (-1, 1)]
        return torch.stack(columns, 1)

    return posterior.pairs(score, pool, target, rows)
