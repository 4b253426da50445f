"""The definitions, as obvious NumPy in float64."""

import numpy as np
from scipy.special import entr, log_softmax, softmax


def samples(seed, m, n, c, scale=2.0, zeros=0.0):
    random = np.random.default_rng(seed)
    logits = scale * random.normal(size=(m, n, c))
    logits[(random.random(logits.shape) < zeros) & (logits < logits.max(-1, keepdims=True))] = -np.inf
    return log_softmax(logits, -1).astype(np.float32)


def entropy(pool, weights=None):
    return entr(np.average(np.exp(np.float64(pool)), 0, weights)).sum(-1)


def bald(pool, weights=None):
    return entropy(pool, weights) - np.average(entr(np.exp(np.float64(pool))).sum(-1), 0, weights)


def epig(pool, target, weights=None):
    weights = np.full(len(pool), 1 / len(pool)) if weights is None else weights
    joint = np.einsum("m,mxj,mul->xujl", weights, np.exp(np.float64(pool)), np.exp(np.float64(target)), optimize=True)
    return (entr(joint.sum(2)).sum(-1) + entr(joint.sum(3)).sum(-1) - entr(joint).sum((2, 3))).mean(1)


def reduce(normalizers, reduction):
    with np.errstate(divide="ignore"):
        return {"mean_log": np.log(normalizers).mean(-1), "mean": normalizers.mean(-1), "max": normalizers.max(-1)}[
            reduction
        ]


def dial_regret(pool, target, reduction="mean_log"):
    """Algorithm 3."""
    pool, target = np.float64(pool), np.float64(target)
    table = np.zeros(pool.shape[1:])
    for x, j in np.ndindex(table.shape):
        joint = pool[:, x, j, None, None] + target
        best = np.take_along_axis(target, joint.argmax(0)[None], 0)[0]
        table[x, j] = reduce(np.where(joint.max(0) > -np.inf, np.exp(best), 0).sum(-1), reduction)
    return table


def dial(pool, target, reduction="mean_log"):
    return reduce(np.exp(np.float64(target)).max(0).sum(-1), reduction) - dial_regret(pool, target, reduction).max(-1)


def soft_dial(pool, target, beta):
    pool, target = np.float64(pool), np.float64(target)

    def regret(a):
        return np.log((softmax(beta * (a[:, None, None] + target), 0) * np.exp(target)).sum((0, 2))).mean()

    table = np.apply_along_axis(regret, 0, pool)
    return regret(np.zeros(len(pool))) - (softmax(beta * table, -1) * table).sum(-1)


def slope(function, x, direction, step=1e-6):
    """The derivative of `function` at `x` along `direction`, by central differences."""
    return (function(x + step * direction) - function(x - step * direction)) / (2 * step)
