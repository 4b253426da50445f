"""DINOv2-small (Oquab and others, 2023), a vision transformer that was trained without labels."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ital_jax._compile import jit
from ital_jax.features._download import Pretrained, read_pretrained
from ital_jax.features._transformer import Affine, Layer, Tokens, apply_layer, layer_norm, read_affine

DINOV2 = Pretrained("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
_HEADS, _PATCH, _EPSILON = 6, 14, 1e-6
_MODULES = (
    *(f"attention.attention.{name}" for name in ("query", "key", "value")),
    *("attention.output.dense", "norm1", "mlp.fc1", "mlp.fc2", "norm2"),
)


class Weights(NamedTuple):
    """The network for one size of picture. The bias of `patches` includes their positions."""

    class_token: Float[Any, "width"]
    patches: Affine
    layers: list[Layer]
    norm: Affine


def cubic_resampling(old: int, new: int) -> Float[np.ndarray, "new old"]:
    """PyTorch's bicubic interpolation as a matrix. JAX's has another kernel, which the network was not trained with."""
    places = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(places).astype(int) + np.arange(-1, 3)
    d = abs(taps - places)
    weights = np.where(d <= 1, (1.25 * d - 2.25) * d**2 + 1, -0.75 * (((d - 5) * d + 8) * d - 4))
    return np.einsum("nt,nto->no", weights, np.eye(old)[taps.clip(0, old - 1)]).astype(np.float32)


def _read_layer(tensors: dict[str, np.ndarray], name: str) -> Layer:
    """The learnt scale of each branch is folded into the branch's last dense layer."""
    layer = Layer(*(read_affine(tensors, f"{name}.{module}") for module in _MODULES))
    first, second = (tensors[f"{name}.layer_scale{branch}.lambda1"] for branch in (1, 2))
    return layer._replace(
        attention_output=Affine(*(part * first for part in layer.attention_output)),
        contract=Affine(*(part * second for part in layer.contract)),
    )


@functools.cache
def _weights(side: int) -> Weights:
    from safetensors.numpy import load_file

    tensors = read_pretrained(DINOV2, "model.safetensors", load_file)
    positions = tensors["embeddings.position_embeddings"][0]
    grid, width = math.isqrt(len(positions) - 1), positions.shape[1]
    resample = cubic_resampling(grid, side // _PATCH)
    moved = np.einsum("ia,jb,abw->ijw", resample, resample, positions[1:].reshape(grid, grid, width), optimize=True)
    kernel, bias = read_affine(tensors, "embeddings.patch_embeddings.projection")
    patches = Affine(kernel.reshape(-1, width), bias + moved.reshape(-1, width))
    count = sum(name.endswith("query.weight") for name in tensors)
    layers = [_read_layer(tensors, f"encoder.layer.{index}") for index in range(count)]
    class_token = tensors["embeddings.cls_token"][0, 0] + positions[0]
    return jax.device_put(Weights(class_token, patches, layers, read_affine(tensors, "layernorm")))


@jit("side")
def _tokens(class_token: Array, patches: Affine, x: Array, side: int) -> Tokens:
    count, grid = len(x), side // _PATCH
    x = jax.image.resize(x, (count, side, side, 3), "bicubic").reshape(count, grid, _PATCH, grid, _PATCH, 3)
    x = x.transpose(0, 1, 3, 4, 2, 5).reshape(count, grid**2, -1)  # As in the kernel: column, row, colour.
    return jnp.concatenate([jnp.tile(class_token, (count, 1, 1)), x @ patches.weight + patches.bias], 1)


def dinov2_forward(x: Float[np.ndarray, "images height width 3"], side: int) -> Float[np.ndarray, "images 384"]:
    """The class token of each normalised picture, at `side` × `side` pixels. `side` is a multiple of 14."""
    weights = _weights(side)
    tokens = _tokens(weights.class_token, weights.patches, x, side)
    for layer in weights.layers:
        tokens = apply_layer(layer, tokens, None, _HEADS, _EPSILON, True, 1 if layer is weights.layers[-1] else None)
    return np.asarray(layer_norm(weights.norm, tokens, _EPSILON))[:, 0].copy()
