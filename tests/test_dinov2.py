import numpy as np
from numpy.testing import assert_allclose
from scipy.special import erf, softmax

from ital_jax.features import _dinov2


def test_resampling_is_pytorchs():
    # From torch.nn.functional.interpolate(x[None, None, None], (1, 3), mode="bicubic").
    assert_allclose(_dinov2.cubic_resampling(5, 3) @ [1, 4, 9, 16, 25], [1.66667, 9.0, 22.55555], atol=1e-4)


def test_features_are_those_of_the_plain_network(monkeypatch, full_precision):
    random = np.random.default_rng(0)
    shapes = {"embeddings.cls_token": (1, 1, 12), "embeddings.position_embeddings": (1, 5, 12)}
    shapes |= {f"encoder.layer.0.layer_scale{branch}.lambda1": (12,) for branch in (1, 2)}
    projection = "embeddings.patch_embeddings.projection"
    for name in [projection, "layernorm", *(f"encoder.layer.0.{module}" for module in _dinov2._MODULES)]:
        weight = (12, 3, 14, 14) if name == projection else (12,) if "norm" in name else (12, 12)
        shapes |= {f"{name}.weight": weight, f"{name}.bias": (12,)}
    tensors = {name: random.normal(size=shape).astype("f4") / 2 for name, shape in shapes.items()}
    monkeypatch.setattr(_dinov2, "read_pretrained", lambda *_: tensors)
    monkeypatch.setattr(_dinov2, "_weights", _dinov2._weights.__wrapped__)
    w = {name.removeprefix("encoder.layer.0."): value.astype(float) for name, value in tensors.items()}

    def dense(x, name):
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    def norm(x, name):
        return (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True) * w[f"{name}.weight"] + w[f"{name}.bias"]

    image = random.normal(size=(28, 28, 3)).astype("f4") / 10
    patches = np.array([image[i : i + 14, j : j + 14] for i in (0, 14) for j in (0, 14)])
    x = np.einsum("pijc,ocij->po", patches, w[f"{projection}.weight"]) + w[f"{projection}.bias"]
    x = np.vstack([w["embeddings.cls_token"][0], x]) + w["embeddings.position_embeddings"][0]
    parts = (np.split(dense(norm(x, "norm1"), f"attention.attention.{n}"), 6, 1) for n in ("query", "key", "value"))
    mixed = np.hstack([softmax(q @ k.T / 2**0.5, 1) @ v for q, k, v in zip(*parts, strict=True)])
    x += w["layer_scale1.lambda1"] * dense(mixed, "attention.output.dense")
    hidden = dense(norm(x, "norm2"), "mlp.fc1")
    x += w["layer_scale2.lambda1"] * dense(hidden * (1 + erf(hidden / 2**0.5)) / 2, "mlp.fc2")
    assert_allclose(_dinov2.dinov2_forward(image[None], 28), norm(x, "layernorm")[:1], atol=1e-4)
