"""ResNet-18's ImageNet weights, and images as its features."""

import functools
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, PyTree, UInt8

from ital_jax._compile import jit
from ital_jax.features._cache import cached
from ital_jax.features._download import Pretrained, read_pretrained

Pictures = UInt8[np.ndarray, "images height width 3"]

RESNET18 = Pretrained("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf")
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_BATCH = 16


def from_pytorch(tensors: dict[str, np.ndarray]) -> PyTree:
    """The variables of `nets.ResNet18` below its head, from the state of PyTorch's model.

    Args:
        tensors: The state's arrays by name.

    Returns:
        Flax variables.
    """
    variables: dict[str, dict[str, Any]] = {"params": {}, "batch_stats": {}}
    for key, value in tensors.items():
        layer, _, kind = key.rpartition(".")
        if value.ndim == 4:
            variables["params"][layer] = {"kernel": value.transpose(2, 3, 1, 0)}
        elif kind == "running_mean":
            variables["params"][layer] = {"scale": tensors[f"{layer}.weight"], "bias": tensors[f"{layer}.bias"]}
            variables["batch_stats"][layer] = {"mean": value, "var": tensors[f"{layer}.running_var"]}
    return variables


@functools.cache
def resnet18_variables() -> PyTree:
    """The ImageNet weights, downloaded from the Hugging Face Hub on first use.

    Returns:
        The variables of `nets.ResNet18` below its head.

    Raises:
        DownloadError: If the weights are not on this machine and cannot be downloaded.
    """
    from safetensors.numpy import load_file

    return jax.device_put(from_pytorch(read_pretrained(RESNET18, "model.safetensors", load_file)))


def normalize_images(images: Any) -> Float[np.ndarray, "images height width 3"]:
    """RGB values from 0 to 255, scaled as the ImageNet weights expect.

    Args:
        images: RGB values from 0 to 255, shaped `[images, height, width, 3]`.

    Returns:
        The scaled images.

    Raises:
        ValueError: If they are not shaped so.
    """
    if images.ndim != 4 or images.shape[3] != 3:
        raise ValueError(f"the ResNet needs RGB images shaped [images, height, width, 3], not {images.shape}")
    return (images.astype(np.float32) / 255 - _MEAN) / _DEVIATION


@jit("size")
def _forward(variables: PyTree, x: Array, size: int) -> Any:
    from ital_jax.nets import ResNet18

    return ResNet18(0).apply(variables, jax.image.resize(x, (len(x), size, size, 3), "bicubic"))


def resnet18_forward(images: Pictures, size: int) -> Float[np.ndarray, "images 512"]:
    """The frozen network's features of one batch of images, at `size` × `size` pixels.

    Args:
        images: RGB values from 0 to 255, shaped `[images, height, width, 3]`.
        size: The side, in pixels, at which the network sees them.

    Returns:
        512 features for each image.

    Raises:
        DownloadError: If the weights are not on this machine and cannot be downloaded.
    """
    return np.asarray(_forward(resnet18_variables(), normalize_images(images), size))


def resnet18_features(images: Pictures, size: int = 96) -> Float[np.ndarray, "images 512"]:
    """`resnet18_forward` of any number of images, cached on disk by content.

    Args:
        images: RGB values from 0 to 255, shaped `[images, height, width, 3]`.
        size: The side, in pixels, at which the network sees them.

    Returns:
        512 features for each image.

    Raises:
        DownloadError: If the weights are not on this machine and cannot be downloaded.
    """

    def compute() -> np.ndarray:
        batches = (images[np.arange(start, start + _BATCH) % len(images)] for start in range(0, len(images), _BATCH))
        return np.concatenate([resnet18_forward(batch, size) for batch in batches])[: len(images)]

    return cached(f"{RESNET18} {size} {images.shape} {images.dtype}", np.ascontiguousarray(images).data, compute)
