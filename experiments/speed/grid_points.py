"""The grid's cells for what reads features: the GP, linear designs and the core-set."""

from functools import partial

import GPy
import jax
import numpy as np
import torch

from experiments.speed import peers, peers_gp
from experiments.speed.grid_common import LARGE, Cell, close, crossings
from ital_jax import gp, linear, select

WORKS = ("gp.fit", "gp.predict", "gp.bald", "gp.ual", "gp.ial", "grad gp.ual", "linear.design", "coreset")


def cells(seed, limit, wanted):
    random = np.random.default_rng(seed)
    factors = (10, 51, 200, 1000), (2, 7, 50, 384), (100, 2003, 50_021, 1_000_000), (1, 37, 100, 2000)
    for labels, features, n, k in crossings(seed, *factors):
        n = min(n, int(limit / 400) // features)
        x, pool, target = np.split(random.standard_normal((labels + n + k, features), np.float32), [labels, labels + n])
        found = [*_gp(x, pool, target, int(limit)), *_designs(x, pool, target, int(limit))]
        yield from (cell for cell in found if wanted(cell.work))


def gpy_fit(x, y, scale):
    inference = GPy.inference.latent_function_inference.EP(parallel_updates=True)
    arguments = np.float64(x), y[:, None] * 1, GPy.kern.RBF(x.shape[1], 5.0, scale), GPy.likelihoods.Bernoulli()
    return GPy.core.GP(*arguments, inference_method=inference).log_likelihood()


def _gp(x, pool, target, limit):
    (labels, features), k, y = x.shape, len(target), x[:, 0] + 0.5 * x[:, 1] ** 2 > 0.5
    kernel, shape = gp.rbf(features**0.5, 5.0), f"L {labels:,}, D {features}"
    if k in (1, 100):
        yield Cell("gp.fit", shape, partial(gp.fit, kernel, x, y), [("GPy", partial(gpy_fit, x, y, features**0.5))])
    posterior = gp.fit(kernel, x, y)
    t_pool, theirs, u = peers.tensor(pool), peers_gp.Posterior(posterior), jax.device_put(target)

    def forms(peer, width, *rest):
        def form(size, rows):
            return peer(t_pool[:rows], theirs, *rest, rows=size)

        return [("PyTorch", partial(form, max(values // width, 128))) for values in (2**17, LARGE // 4)]

    each = 2 * labels * (labels + features)
    n = min(len(pool), max(limit // each, 100))
    for name, check in (("predict", close), ("bald", None)):
        ours, against = partial(getattr(gp, name), posterior, jax.device_put(pool[:n])), getattr(peers_gp, name)
        yield Cell(f"gp.{name}", f"{shape}, N {n:,}", ours, forms(against, labels), n, check, n * each, t_pool[:n].sum)
    each += 2 * k * (labels + features)
    n = min(len(pool), max(limit // (2 * each + 4000 * k), 100))
    points, shape, rest = jax.device_put(pool[:n]), f"{shape}, N {n:,}, K {k:,}", (max(labels, k), peers.tensor(target))
    # Operations for each (candidate, target point) pair, counted in the source with 20 for an exponential.
    yield Cell(
        "gp.ual",
        shape,
        partial(gp.ual, posterior, points, u),
        forms(peers_gp.ual, *rest),
        n,
        close,
        n * (each + 560 * k),
    )
    ours, against = partial(gp.ial_normalizer, posterior, points, u), forms(peers_gp.ial_normalizer, *rest)
    yield Cell("gp.ial", shape, ours, against, n, close, n * (each + 1850 * k))
    gradient = jax.jit(jax.grad(lambda points, posterior, u: gp.ual(posterior, points, u).sum()))

    def their_gradient(pool, *rest, rows):
        pool = pool.detach().requires_grad_()
        return torch.cat([torch.autograd.grad(peers_gp.ual(x, *rest, rows).sum(), x)[0] for x in pool.split(rows)])

    yield Cell("grad gp.ual", shape, partial(gradient, points, posterior, u), forms(their_gradient, *rest), n)


def numpy_design(pool, n, target, ridge=1e-3):
    """Rank-one updates with one pass over the pool for each pick. It whitens afresh once, for float32's sake."""
    x, u = np.ascontiguousarray(pool.T), np.float64(target)
    moment, picks = u.T @ u / len(u), []
    for stop in sorted({min(len(x), n), n}):
        chosen = np.float64(pool[picks])
        root = np.linalg.cholesky(np.linalg.inv(chosen.T @ chosen + ridge * np.eye(len(x))))
        z, weight, q = np.float32(root.T) @ x, root.T @ moment @ root, np.eye(len(x))
        h, top = 1 + np.einsum("dn,dn->n", z, z), np.einsum("dn,dn->n", np.float32(weight) @ z, z)
        while len(picks) < stop:
            top[picks] = -np.inf
            picks.append(np.argmax(top / h))
            direction = q @ z[:, picks[-1]]
            direction /= np.sqrt(1 + direction @ z[:, picks[-1]])
            a, b = np.float32([direction, 2 * q @ (weight @ direction)]) @ z
            h -= a * a
            top += a * (a * np.float32(direction @ weight @ direction) - b)
            q -= np.outer(direction, direction)
    return np.array(picks)


def _torch_coreset(pool, labelled, n):
    norms = (pool * pool).sum(1)
    nearest = torch.cat(
        [torch.addmm((labelled * labelled).sum(1), x, labelled.T, alpha=-2).amin(1) for x in pool.split(4096)]
    )
    nearest, picks = nearest + norms, []
    for _ in range(n):
        picks.append(best := nearest.argmax())
        nearest = torch.minimum(nearest, torch.addmv(norms + norms[best], pool, pool[best], alpha=-2))
    return torch.stack(picks)


def _designs(x, pool, target, limit):
    labels, features = x.shape
    picks = min(labels, 100, len(pool) // 2)
    pool = pool[: max(limit // (20 * features * max(labels, features)), 100)]
    t_pool = peers.tensor(pool)

    def passes():
        return [t_pool.sum() for _ in range(picks)][-1]

    points, shape = jax.device_put(pool), f"D {features}, N {len(pool):,}, n {picks}"
    ours, theirs = (
        partial(linear.design, points, picks, "V", target, sweeps=0),
        partial(numpy_design, pool, picks, target),
    )
    yield Cell("linear.design", f"{shape}, K {len(target):,}", ours, [("NumPy", theirs)], traffic=passes)
    theirs = partial(_torch_coreset, t_pool, peers.tensor(x), picks)
    yield Cell(
        "coreset",
        f"{shape}, L {labels:,}",
        partial(select.coreset, points, x, picks),
        [("PyTorch", theirs)],
        check=close,
        flops=2 * labels * pool.size,
        traffic=t_pool.sum,
    )
