"""The grid's cells for the larger steps of a round: networks, joint batches, and the `Learner`."""

from functools import partial

import jax
import numpy as np
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import Badge, UncertaintySampling
from sklearn.linear_model import LogisticRegression

from experiments.speed import peers, peers_nets
from experiments.speed.grid_common import Cell, crossings
from experiments.speed.posteriors import draw
from ital_jax import Learner, models, nets, select

KEY = jax.random.key(0)
WORKS = ("dropout_samples", "train", "batch_bald", "batch_epig", "batch_dial", "Learner")


def cells(seed, limit, wanted):
    random = np.random.default_rng(seed)
    factors = (
        (5, 31, 100, 1000),
        (2, 10, 47, 1000),
        (100, 2003, 50_021, 1_000_000),
        (7, 50, 384, "image"),
        (1, 1, 4, 10),
    )
    for i, (m, c, n, features, batch) in enumerate(crossings(seed, *factors)):
        if wanted("dropout_samples") or wanted("train"):
            yield from _network(random, m, c, n, features, int(limit), train=i % 4 == i // 4)
        if wanted("batch_bald") and batch > 1 and c < 1000:
            yield _batch(
                draw(seed, "network", m, max(min(n, int(limit) // (20_000 * m * c * batch), 2003), 100), c), batch
            )
        if (wanted("batch_epig") or wanted("batch_dial")) and batch > 1 and c < 1000:
            size = max(min(n, int(limit) // (6000 * m * c * c * batch), 2003), 20)
            yield from _batches_for_a_target(draw(seed, "network", m, size + 37, c), size, batch)
        if wanted("Learner") and features != "image" and c < 1000 and (i + i // 4) % 2:
            yield _round(random, c, min(n, int(limit / 2000) // features), features, batch)


def _network(random, m, c, n, features, limit, train):
    if features == "image":
        module, theirs, shape, once, each = nets.mnist_cnn(c), peers_nets.CNN(c), (28, 28, 1), 7.5e6, 5.2e5 + 256 * c
    else:
        module, theirs, shape, once, each = (
            nets.MLP(c),
            peers_nets.MLP(features, c),
            (features,),
            256 * features,
            256 * (128 + c),
        )
    n = max(min(n, int(limit / 2 / (once + m * each)), limit // 400 // (m * c)), 100)
    x, y = random.standard_normal((n, *shape), np.float32), random.integers(c, size=n)
    state, t_x, name = (
        nets.init(KEY, module, models.adam(), x),
        peers.tensor(x),
        f"{type(theirs).__name__} on {shape}, C {c}",
    )

    def form(size, rows):
        return theirs.samples(t_x[:rows], m, size)

    ours = partial(nets.dropout_samples, KEY, module, state.variables, jax.device_put(x), m)
    forms = [("PyTorch", partial(form, size)) for size in ((64, 512) if features == "image" else (1024, 16_384))]
    yield Cell("dropout_samples", f"{name}, M {m}, N {n:,}", ours, forms, n, flops=n * (once + m * each))
    if train:
        ours = partial(nets.train, KEY, module, models.adam(), state, x[:100], y[:100], 30, batch=32)
        yield Cell("train", name, ours, [("PyTorch", partial(theirs.fit, t_x[:100], peers.tensor(y[:100]), 30, 32))])


def _batch(pool, n):
    ours, shape = partial(select.batch_bald, KEY, pool, n, labellings=1000), "M {}, N {:,}, C {}".format(*pool.shape)
    return Cell(
        "batch_bald", f"{shape}, n {n}", ours, [("PyTorch", partial(peers.batch_bald, peers.tensor(pool), n, 1000))]
    )


def _batches_for_a_target(samples, size, n):
    pool, target = samples[:, :size], samples[:, size:]
    shape, theirs = "M {}, N {:,}, C {}, K 37, n {}".format(*pool.shape, n), (*map(peers.tensor, (pool, target)), n, 8)
    forms = [("PyTorch", partial(peers.batch_epig, *theirs, 2**18 // target[0].size))]
    yield Cell("batch_epig", shape, partial(select.batch_epig, KEY, pool, target, n, labellings=8), forms)
    forms = [("PyTorch", partial(peers.batch_dial, *theirs, max(2**19 // target.size, 1)))]
    yield Cell("batch_dial", shape, partial(select.batch_dial, pool, target, n, labellings=8), forms)


def _round(random, c, n, features, batch):
    """`tell` and `ask` under each library's own model, with 100 labels. Both score at most 50,000 random rows."""
    y = np.arange(n + 200) % c
    x = random.standard_normal((c, features), np.float32)[y] + random.standard_normal((len(y), features), np.float32)
    learner, known = Learner(x[100:], x[:100]), np.where(np.arange(n + 100) < 100, y[100:], np.nan)
    learner.tell(range(100), y[100:200])

    def ours():
        learner.tell(0, (learner.answers[0] + 1) % c)
        return learner.ask(batch)

    def theirs():
        rows = np.append(np.arange(100), 100 + random.choice(n, min(n, 50_000), replace=False))
        strategy = UncertaintySampling("margin_sampling") if batch == 1 else Badge()
        classifier = SklearnClassifier(LogisticRegression(C=100, tol=1e-3), classes=np.arange(c))
        return strategy.query(x[100 + rows], known[rows], classifier, batch_size=batch)

    peer = "scikit-activeml, " + ("margin" if batch == 1 else "BADGE")
    return Cell("Learner", f"D {features}, C {c}, N {n:,}, n {batch}", ours, [(peer, theirs)])
