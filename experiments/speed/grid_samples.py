"""The grid's cells for the criteria over samples."""

from functools import partial

import jax
import numpy as np

from experiments.speed import peers
from experiments.speed.grid_common import LARGE, Cell, close, crossings
from experiments.speed.posteriors import draw
from ital_jax import scores, select

BETA = 2.0
WORKS = ("entropy", "bald", "pnml_regret", "epig", "soft_dial", "dial_regret", "dial", "top_dial")
WORKS += ("grad bald", "grad epig", "grad soft_dial", "grad dial")


def cells(seed, limit, wanted):
    factors = (5, 31, 100, 1000), (2, 10, 47, 1000), (100, 2003, 50_021, 1_000_000), (1, 37, 100, 2000)
    for m, c, n, k, kind in crossings(seed, *factors, ("flat", "peaked", "network", "network")):
        n = min(n, int(limit / 400) // (m * c))  # 1 GB of input at the full limit
        k = max(min(k, int(limit) // (4 * m * c * c * min(n, 100))), 1)
        both = max(min(n, int(limit) // (4 * m * c * c * k)), 1)
        yield from (cell for cell in _cells(_tiled(seed, kind, m, n, k, c), n, both, kind) if wanted(cell.work))


def _tiled(seed, kind, m, n, k, c):
    """The pool, then the target. Beyond 50,021 points the pool repeats itself, which saves the time to draw it."""
    distinct = min(n, 50_021)
    return np.asarray(draw(seed, kind, m, distinct + k, c)).take(
        np.r_[np.arange(n) % distinct, distinct : distinct + k], 1
    )


def _cells(samples, n, both, kind):
    (m, _, c), (pool, target) = samples.shape, np.split(samples, [n], 1)
    k, t_pool, t_target = target.shape[1], peers.tensor(pool), peers.tensor(target)

    def forms(peer, *rest, sizes, name="PyTorch", **options):
        def form(size, rows):
            return peer(t_pool[:, :rows], *rest, rows=max(size, 1), **options)

        return [(name, partial(form, size)) for size in sizes]

    def gradient(score, argument=0):
        return jax.jit(jax.grad(lambda *arguments: score(*arguments).sum(), argument))

    x, u, shape, sizes = (
        jax.device_put(pool),
        jax.device_put(target),
        f"M {m}, C {c}, N {n:,}",
        (2**18 // m, LARGE // m),
    )
    for name in ("entropy", "bald", "pnml_regret"):
        ours, theirs = partial(getattr(scores, name), x), forms(getattr(peers, name), sizes=sizes)
        yield Cell(name, f"{shape}, {kind}", ours, theirs, n, close, traffic=t_pool.sum)
    theirs = forms(peers.gradient(peers.bald, 0), sizes=sizes)
    yield Cell("grad bald", f"{shape}, {kind}", partial(gradient(scores.bald), x), theirs, n, traffic=x.__neg__)

    x, shape, grid = jax.device_put(pool[:, :both]), f"M {m}, C {c}, N {both:,}, K {k:,}, {kind}", m * both * k * c * c
    some = t_pool[:, :both]
    sizes = [max(entries // max(k * c, m), 128) for entries in (2**18, LARGE)]
    theirs = forms(peers.epig, t_target, sizes=sizes) + forms(peers.numpy_epig, t_target, sizes=sizes, name="NumPy")
    yield Cell("epig", shape, partial(scores.epig, x, u), theirs, both, close, 2 * grid, some.sum)
    theirs = forms(peers.gradient(peers.epig, 0), t_target, sizes=sizes)
    yield Cell("grad epig", shape, partial(gradient(scores.epig), x, u), theirs, both, None, 4 * grid, x.__neg__)
    theirs = forms(peers.soft_dial, t_target, BETA, sizes=sizes)
    yield Cell("soft_dial", shape, partial(scores.soft_dial, x, u, BETA), theirs, both, None, 4 * grid, some.sum)
    ours = partial(gradient(scores.soft_dial), x, u, BETA)
    theirs = forms(peers.gradient(peers.soft_dial, 0), t_target, BETA, sizes=sizes)
    yield Cell("grad soft_dial", shape, ours, theirs, both, None, 8 * grid, x.__neg__)

    sizes = sorted({max(entries // (m * k * c), 1) for entries in (2**19, 2 * LARGE)})
    theirs = forms(peers.dial, t_target, sizes=sizes) + forms(peers.dial, t_target, sizes=sizes[:1], pooled=True)
    yield Cell("dial_regret", shape, partial(scores.dial_regret, x, u), theirs, both, None, 4 * grid, some.sum)
    yield Cell("dial", shape, partial(scores.dial, x, u), theirs, both, close)
    yield Cell("top_dial", shape, partial(select.top_dial, x, u, min(16, both)), theirs, both)
    theirs = forms(peers.dial_gradient, t_target, sizes=sizes)
    yield Cell("grad dial", shape, partial(gradient(scores.dial, 1), x, u), theirs, both)
