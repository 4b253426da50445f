"""The thesis's sizes, beside published libraries and PyTorch. Needs the `bench` extra. The data is random."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from baal.active.heuristics import BALD
from batchbald_redux.batchbald import get_batchbald_batch
from scipy.special import log_softmax
from skactiveml.pool import k_greedy_center

from experiments.common import machine, publish, race, timings
from experiments.speed import network_round, peers, peers_gp
from experiments.speed.grid_common import close
from experiments.speed.grid_points import gpy_fit, numpy_design
from ital_jax import gp, linear, scores, select, separators

M, C, KEY = 100, 10, jax.random.key(0)
random = np.random.default_rng(0)


def normal(*shape):
    return random.standard_normal(shape, np.float32)


def draw(points):
    values = log_softmax(2 * normal(M, points, C), -1)
    return jnp.asarray(values), peers.tensor(values)


def over_samples():
    (pool, t_pool), (target, t_target), (large, t_large), (some, t_some) = map(draw, (512, 100, 20_000, 2000))
    dial, forms = (
        partial(scores.dial, pool, target),
        [partial(peers.dial, t_pool, t_target, n, pooled) for n in (4, 16, 64) for pooled in (False, True)],
    )
    yield race("`dial`, N = 512, K = 100", dial, "PyTorch", *forms)
    yield race("`top_dial`, n = 16, same", partial(select.top_dial, pool, target, 16), "our `dial`", dial)
    close(dial(), forms[0]())
    forms = [partial(peer, t_pool, t_target, n) for peer in (peers.epig, peers.numpy_epig) for n in (512, 5120)]
    yield race("`epig`, same", partial(scores.epig, pool, target), "PyTorch or NumPy", *forms)
    bald, probs = partial(scores.bald, large), np.exp(large).transpose(1, 2, 0).copy()
    yield race("`bald`, N = 20,000", bald, "PyTorch", *(partial(peers.bald, t_large, n) for n in (2048, 32_768, 10**6)))
    yield race("`bald`, same", bald, "baal", partial(BALD().compute_score, probs))
    theirs = partial(get_batchbald_batch, t_some.transpose(0, 1).contiguous(), 10, 10_000, t_some.dtype, peers.DEVICE)
    ours = partial(select.batch_bald, KEY, some, 10)
    yield race("`batch_bald`, N = 2,000, n = 10, 10,000 labellings", ours, "batchbald-redux", theirs, repeats=1)


def over_points():
    x = normal(50_100, 128)
    theirs = partial(k_greedy_center, x, np.where(np.arange(len(x)) < 50_000, np.nan, 0), 100)
    ours = partial(select.coreset, jnp.asarray(x[:50_000]), jnp.asarray(x[50_000:]), 100)
    yield race("`coreset`, 50,000 × 128, n = 100", ours, "scikit-activeml", theirs)
    np.testing.assert_array_equal(ours(), theirs()[0])
    x, pool, target, kernel = normal(200, 7), normal(4649, 7), normal(100, 7), gp.rbf(3.0, 5.0)
    y = x[:, 0] + 0.5 * x[:, 1] ** 2 > 0.5
    yield race("`gp.fit`, 200 labels", partial(gp.fit, kernel, x, y), "GPy's EP", partial(gpy_fit, x, y, 3.0))
    posterior = gp.fit(kernel, x[:50], y[:50])
    rest = peers.tensor(pool), peers_gp.Posterior(posterior), peers.tensor(target)
    for name, peer in (("ial", peers_gp.ial_normalizer), ("ual", peers_gp.ual)):
        ours, forms = (
            partial(getattr(gp, name), posterior, pool, target),
            [partial(peer, *rest, n) for n in (1024, 4649)],
        )
        yield race(f"`gp.{name}`, N = 4,649, K = 100, 50 labels", ours, "PyTorch", *forms)
    pool, target = normal(100_000, 50), normal(100, 50)
    ours, theirs = (
        partial(linear.design, jnp.asarray(pool), 100, "V", target, sweeps=0),
        partial(numpy_design, pool, 100, target),
    )
    yield race("greedy `linear.design`, 100 of 100,000 × 50", ours, "NumPy", theirs)
    np.testing.assert_allclose(
        *(linear.objective(pool[np.asarray(f())], "V", target) for f in (ours, theirs)), rtol=0.02
    )


def halfspace(dim, transition):
    truth, budget = normal(dim), 20 * dim
    warm = timings(partial(separators.learn_halfspace, lambda x: int(truth @ x > 0), dim, budget, transition), 2)[1:]
    return f"{1e6 * np.median(warm) / budget:.0f} µs at d = {dim}" + ("" if transition else " with the channel unknown")


if __name__ == "__main__":
    rows, channel = [*over_samples(), *over_points(), *network_round.races()], [[0.999, 0.001], [0.0001, 0.9999]]
    costs = "; ".join(halfspace(*case) for case in ((200, channel), (200, None), (500, channel)))
    publish("speed_thesis", rows, f"`learn_halfspace` adds to each oracle call: {costs}. {machine()}")
