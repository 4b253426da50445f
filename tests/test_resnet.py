"""The ResNet with random weights in PyTorch's layout. `experiments.thesis.pretrained_check` has the real ones."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ital_jax import Learner, features, models, nets
from ital_jax.features import _cache, _images

pytestmark = pytest.mark.usefixtures("full_precision")

IMAGES = np.random.default_rng(0).integers(0, 256, (20, 32, 32, 3), np.uint8)


@pytest.fixture(scope="module")
def variables():
    shapes = jax.eval_shape(nets.ResNet18(0).init, jax.random.key(0), np.float32(IMAGES))["params"]
    random, state = (
        np.random.default_rng(0),
        {"fc.weight": np.zeros((1000, 512)), "bn1.num_batches_tracked": np.int64(1)},
    )
    for layer, parts in shapes.items():
        if "kernel" in parts:
            height, width, inputs, outputs = parts["kernel"].shape
            state[f"{layer}.weight"] = random.standard_normal((outputs, inputs, height, width), np.float32) / 30
        else:
            for kind in ("weight", "bias", "running_mean", "running_var"):
                state[f"{layer}.{kind}"] = np.float32(random.uniform(0.5, 1, parts["scale"].shape))
    assert sum(v.size for k, v in state.items() if k.endswith(("weight", "bias"))) + 1000 == 11_689_512  # as published
    return features.from_pytorch(state)


def test_features_are_computed_once(variables, tmp_path, monkeypatch):
    monkeypatch.setattr(_cache, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(_images, "resnet18_variables", lambda: variables)
    found = features.resnet18_features(IMAGES, 32)
    expected = jax.jit(nets.ResNet18(0).apply)(variables, features.normalize_images(IMAGES))
    assert_allclose(found, expected, atol=1e-4 * abs(expected).max())
    monkeypatch.delattr(_images, "_forward")
    assert_array_equal(features.resnet18_features(IMAGES.copy(), 32), found)


def test_fine_tuning_starts_from_the_weights_and_moves_them_all(variables):
    model = replace(models.NAMED["resnet"](), pretrained=lambda: variables, first_steps=1, batch=2, draws=3)
    learner = Learner(IMAGES[:6], IMAGES[6:8], model=model)
    learner.tell([0, 1], ["a", "b"])
    assert learner.ask()[0] in range(2, 6)
    tuned = learner.posterior.state.inner.members[0].variables["params"]
    for layer, parts in variables["params"].items():
        assert all(0 < abs(tuned[layer][name] - value).max() < 2e-3 for name, value in parts.items())
