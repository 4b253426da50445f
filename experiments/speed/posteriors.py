"""Posterior samples of any shape for the benchmarks: flat, peaked, or from a trained network. Nothing is downloaded."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from sklearn.datasets import load_digits

from ital_jax import models, nets

KINDS = ("flat", "peaked", "network")


def _examples(key, classes, count):
    """Noisy digits. Beyond ten classes, an example is three digits side by side, and its class is their number."""
    x, y = load_digits(return_X_y=True)
    by_digit = np.stack([x[y == digit][:170] for digit in range(10)]).astype(np.float32) / 16
    keys, places = jax.random.split(key, 3), np.array([1] if classes <= 10 else [1, 10, 100])
    numbers = jax.random.randint(keys[0], (count, 1), 0, max(classes, 10))
    images = jnp.asarray(by_digit)[numbers // places % 10, jax.random.randint(keys[1], (count, len(places)), 0, 170)]
    images = images.reshape(count, -1)
    return images + 0.05 * jax.random.normal(keys[2], images.shape), numbers[:, 0] % classes


@functools.cache
def _network(classes):
    """An MLP with dropout, trained on ten examples of each class."""
    key, optimizer = jax.random.key(classes), models.adam(3e-3, 1e-5)
    module, (x, y) = nets.MLP(classes, (128,)), _examples(key, classes, 10 * max(classes, 10))
    return module, nets.train(key, module, optimizer, nets.init(key, module, optimizer, x), x, y, 3000).variables


@functools.partial(jax.jit, static_argnums=(1, 2))
def _random(key, shape, deviations):
    def sample(key):
        return jax.nn.log_softmax(shared + deviations[1] * jax.random.normal(key, shape[1:]))

    shared = deviations[0] * jax.random.normal(key, shape[1:])
    return jax.lax.map(sample, jax.random.split(key, shape[0]))


def draw(seed, kind, samples, points, classes):
    """Log-probabilities `[samples, points, classes]`. A network's are the same models for every seed."""
    key = jax.random.key(seed)
    if kind != "network":  # The logits' deviation between labels, and between samples.
        return _random(key, (samples, points, classes), (0.5, 0.3) if kind == "flat" else (8.0, 2.0))
    return nets.dropout_samples(jax.random.key(0), *_network(classes), _examples(key, classes, points)[0], samples)
