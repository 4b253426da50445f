import flax.linen as nn
import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax

from ital_jax import nets
from ital_jax.nets._layers import Conv, max_pool

pytestmark = pytest.mark.usefixtures("full_precision")

KEY = jax.random.key(0)
X = np.random.default_rng(0).normal(size=(9, 16, 16, 1)).astype(np.float32)


class WithBatchNorm(nn.Module):
    @nn.compact
    def __call__(self, x, training):
        x = nn.BatchNorm(use_running_average=not training)(nn.Conv(4, (3, 3))(x))
        return nn.Dense(3)(nn.Dropout(0.5)(x.reshape(len(x), -1), deterministic=not training))


class WithAttention(nn.Module):
    @nn.compact
    def __call__(self, x, *, deterministic=True):
        return nn.Dense(3)(nn.MultiHeadAttention(2, dropout_rate=0.3)(x[..., 0], deterministic=deterministic).mean(1))


class AlwaysDropping(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(1)(nn.Dropout(0.5, deterministic=False, rng_collection="noise")(x.reshape(len(x), -1)))


@pytest.mark.parametrize(
    "module", [nets.mnist_cnn(3), nets.emnist_cnn(3), nets.MLP(3), WithBatchNorm(), WithAttention(), AlwaysDropping()]
)
def test_a_sample_is_one_network_for_any_points(module):
    variables = nets.init(KEY, module, optax.identity(), X).variables
    whole = nets.dropout_samples(KEY, module, variables, X, 300)
    assert_allclose(nets.dropout_samples(KEY, module, variables, X[[7, 2]], 300), whole[:, [7, 2]], atol=1e-4)
    assert_allclose(np.exp(whole).sum(-1), 1, atol=1e-5)
    assert whole.std(0).min() > 1e-4


def test_samples_are_the_forward_pass_with_a_shared_mask():
    module = nets.MLP(3, hidden=(8,))
    variables = module.init(KEY, X)
    first, second = (jax.tree.map(np.float64, variables["params"][f"Dense_{i}"]) for i in (0, 1))
    hidden = np.maximum(X.reshape(9, -1) @ first["kernel"] + first["bias"], 0)
    masks = 2 * np.array(list(np.ndindex((2,) * 8)))
    networks = log_softmax((hidden * masks[:, None]) @ second["kernel"] + second["bias"], -1)
    for sample in np.asarray(nets.dropout_samples(KEY, module, variables, X, 10)):
        assert abs(networks - sample).max((1, 2)).min() < 1e-4


@pytest.mark.parametrize(("channels", "by_channel"), [(1, False), (9, False), (9, True)])
def test_convolution_equals_flax(channels, by_channel):
    x, keep = jax.random.normal(KEY, (2, 9, 8, channels)), jax.random.uniform(KEY, (2, channels))
    reference = nn.Conv(4, (3, 3), padding=((0, 1), (0, 0)), bias_init=nn.initializers.normal())
    variables = reference.init(KEY, x)
    expected = reference.apply(variables, x * keep[:, None, None])
    assert_allclose(Conv(4, 3, by_channel).apply(variables, x, keep), expected, atol=1e-5)


def test_pooling_and_its_gradient_equal_flax():
    def value_and_gradient(pool):
        return jax.value_and_grad(lambda x: (pool(x) ** 3).sum())(X)

    expected = value_and_gradient(lambda x: nn.max_pool(x, (2, 2), (2, 2)))
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=1e-5), value_and_gradient(max_pool), expected)


@pytest.mark.parametrize("module", [nets.mnist_cnn(3), WithBatchNorm()])
def test_training_fits_the_labels_and_never_reads_the_padding(module):
    optimizer, y = optax.adam(3e-3), np.array([0, 1, -1, 2, 0, 1, -1, -1, -1])
    padded = np.where((y >= 0)[:, None, None, None], X, np.nan)
    state = nets.train(KEY, module, optimizer, nets.init(KEY, module, optimizer, X), padded, y, 80, batch=16)
    assert (nets.log_probs(module, state.variables, X).argmax(1) == y)[y >= 0].all()


def test_an_ensemble_gives_one_sample_for_each_member():
    module = nets.MLP(3)
    members = jax.vmap(lambda key: module.init(key, X))(jax.random.split(KEY, 2))
    second = module.apply(jax.tree.map(lambda leaf: leaf[1], members), X)
    assert_allclose(nets.ensemble_samples(module, members, X)[1], log_softmax(second, -1), atol=1e-5)


@pytest.mark.parametrize("channels", [(), (3,)])
def test_a_warp_is_a_small_affine_map_of_each_image(channels):
    """Interpolation keeps a linear ramp linear, so the warped ramps give each map away."""
    grid = np.indices((20, 30), np.float32)
    for axis, side in enumerate((20, 30)):
        images = np.broadcast_to(grid[axis].reshape(20, 30, *[1] * len(channels)), (50, 20, 30, *channels))
        inner = np.asarray(nets.warp(KEY, images)).reshape(50, 20, 30, -1)[:, 6:14, 9:21, -1].reshape(50, -1)
        places = np.c_[grid[:, 6:14, 9:21].reshape(2, -1).T - [9.5, 14.5], np.ones(96)]
        maps = np.linalg.lstsq(places, inner.T)[0]
        assert_allclose(places @ maps, inner.T, atol=1e-3)
        changes = abs(maps.T - [axis == 0, axis == 1, (side - 1) / 2]).max(0) / [0.2, 0.2, 0.07 * side]
        assert ((changes > 0.8) & (changes < 1.001)).all()
