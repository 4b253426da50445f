"""The grid's cells for numeric labels, boosted trees, channel capacity and NUTS."""

from functools import partial

import jax
import jax.numpy as jnp
import lightgbm
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS, init_to_median

from experiments.speed import peers, peers_gp
from experiments.speed.grid_common import Cell, close, crossings
from ital_jax import channels, gp, scores, trees

KEY = jax.random.key(0)
WORKS = ("gaussian_epig", "gp.regression.ual", "trees.fit", "channels.capacity", "gp.bayes.nuts")


def cells(seed, limit, wanted):
    random = np.random.default_rng(seed)
    factors = (10, 51, 200, 1000), (2, 7, 50, 384), (100, 2003, 50_021, 1_000_000), (1, 37, 100, 2000)
    for i, (labels, features, n, k) in enumerate(crossings(seed, *factors)):
        if i not in (0, 7, 9, 14):
            continue  # These four cells have every level of every factor.
        n = min(n, int(limit / 20) // ((labels + k) * (labels + features)))
        x, pool, target = np.split(random.standard_normal((labels + n + k, features), np.float32), [labels, labels + n])
        y = x[:, 0] + 0.5 * x[:, 1] ** 2
        found = [*_numbers(random, x, y, pool, target), _trees(x, y), _capacity(random, labels, features)]
        found += [_nuts(x, y > 0.5)] * (labels < 100)
        yield from (cell for cell in found if wanted(cell.work))


def _numbers(random, x, y, pool, target):
    (labels, features), n, k = x.shape, len(pool), len(target)
    posterior, sizes = gp.regression.fit(gp.rbf(features**0.5), x, y, 0.1), (512, 8192)
    rest, t_pool = (peers_gp.Posterior(posterior.latent), 0.1, peers.tensor(target)), peers.tensor(pool)
    forms = [lambda rows, size=size: peers_gp.regression_ual(t_pool[:rows], *rest, size) for size in sizes]
    ours, shape = partial(gp.regression.ual, posterior, jax.device_put(pool), target), f"N {n:,}, K {k:,}"
    against, flops = [("PyTorch", form) for form in forms], 2 * n * (labels + k) * (labels + features)
    yield Cell("gp.regression.ual", f"L {labels:,}, D {features}, {shape}", ours, against, n, close, flops)

    samples = np.split(random.random((labels, n + k, 2), np.float32), [n], 1)
    (a, b), ours = map(peers.tensor, samples), partial(scores.gaussian_epig, *jax.device_put(samples))
    forms = [lambda rows, size=size: peers.gaussian_epig(a[:, :rows], b, size) for size in sizes]
    against = [("PyTorch", form) for form in forms]
    yield Cell("gaussian_epig", f"M {labels:,}, {shape}", ours, against, n, close, 2 * labels * n * k, a.sum)


def _trees(x, y):
    """Five boosters of 40 trees of depth 4 on either side, each without one fold."""
    settings = {"max_depth": 4, "num_leaves": 16, "min_data_in_leaf": 1, "extra_trees": True, "verbose": -1}

    def theirs():
        folds = (np.arange(len(x)) % trees.FOLDS != fold for fold in range(trees.FOLDS))
        return [lightgbm.train(settings, lightgbm.Dataset(x[kept], y[kept]), 40).predict(x) for kept in folds]

    odds = np.ones(x.shape[1], np.float32)
    ours = partial(trees.fit, KEY, x, y[:, None], len(x), odds, trees.squared_error, rounds=40)
    return Cell("trees.fit", "L {:,}, D {}".format(*x.shape), ours, [("LightGBM", theirs)])


def _capacity(random, inputs, outputs):
    """The peer is Blahut-Arimoto, which stops within 1e-4 nats of the capacity."""
    transition = np.float32(random.dirichlet(np.ones(outputs), inputs))

    def theirs():
        prior, entropies = np.full(inputs, 1 / inputs, np.float32), -(transition * np.log(transition)).sum(1)
        while (divergences := -transition @ np.log(prior @ transition) - entropies).max() > prior @ divergences + 1e-4:
            prior = np.maximum(prior * np.exp(divergences), 1e-20)
            prior /= prior.sum()
        return np.array([prior @ divergences / np.log(2)])

    def ours():
        return np.atleast_1d(channels.capacity(transition)[0])

    return Cell("channels.capacity", f"{inputs:,} × {outputs}", ours, [("NumPy", theirs)], check=close)


def _nuts(x, y):
    """The peer is the same model written plainly in NumPyro, on whose sampler ours runs too."""
    scale = x.shape[1] ** 0.5

    def model(x, y):
        gain, stretch = numpyro.sample("scales", dist.Normal(jnp.zeros(2)).to_event())
        gaps = ((x[:, None] - x) ** 2).sum(2) / (scale * jnp.exp(stretch / 2)) ** 2
        factor = jnp.linalg.cholesky(5 * jnp.exp(gain) * (jnp.exp(-gaps / 2) + 3.5e-4 * jnp.eye(len(x))))
        f = factor @ numpyro.sample("whitened", dist.Normal(jnp.zeros(len(x))).to_event())
        numpyro.factor("y", jax.scipy.special.log_ndtr(jnp.where(y, f, -f)).sum())

    @jax.jit
    def theirs(x, y):
        chain = MCMC(NUTS(model, init_strategy=init_to_median), num_warmup=300, num_samples=300, progress_bar=False)
        chain.run(KEY, x, y)
        return chain.get_samples()

    ours = partial(gp.bayes.nuts, KEY, gp.rbf(scale, 5.0), x, y, draws=300)
    return Cell("gp.bayes.nuts", "L {:,}, D {}".format(*x.shape), ours, [("NumPyro", partial(theirs, x, y))])
