"""A round of the thesis's CNN with DIAL, beside PyTorch."""

from functools import partial

import jax
import numpy as np

from experiments.common import race
from experiments.speed import peers, peers_nets
from ital_jax import models, nets, select

M, C, KEY = 100, 10, jax.random.key(0)


def races():
    random, module, optimizer = np.random.default_rng(0), nets.mnist_cnn(), models.adam()
    x, y = random.standard_normal((612, 28, 28, 1), np.float32), random.integers(C, size=612)
    state, net, t_x, t_y = nets.init(KEY, module, optimizer, x), peers_nets.CNN(C), peers.tensor(x), peers.tensor(y)

    def our_round():
        trained = nets.train(KEY, module, optimizer, state, x[:128], y[:128], 100)
        samples = nets.dropout_samples(KEY, module, trained.variables, x, M)
        return select.top_dial(samples[:, :512], samples[:, 512:], 1)

    def their_round():
        net.fit(t_x[:128], t_y[:128], 100, 64)
        samples = net.samples(t_x, M, 612)
        return peers.dial(samples[:, :512], samples[:, 512:], 4 if peers.DEVICE == "cpu" else 1024).argmax()

    ours, forms = (
        partial(nets.dropout_samples, KEY, module, state.variables, x, M),
        [partial(net.samples, t_x, M, n) for n in (64, 612)],
    )
    yield race("100 dropout passes of the CNN, 612 images", ours, "PyTorch", *forms, repeats=2)
    yield race("a round: 100 steps of 64, sample, pick", our_round, "PyTorch", their_round, repeats=2)
