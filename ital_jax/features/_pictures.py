"""The pretrained networks that turn a user's pictures into features."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from ital_jax._checks import check_name
from ital_jax.features._dinov2 import DINOV2, dinov2_forward
from ital_jax.features._download import Pretrained
from ital_jax.features._images import RESNET18, Pictures, normalize_images, resnet18_forward


class PictureModel(NamedTuple):
    """A network's weights, the side in pixels at which it sees a picture, and the function that applies it."""

    weights: Pretrained
    side: int
    forward: Callable[[Pictures, int], np.ndarray]


# DINOv2 takes multiples of 14 pixels, and at 112 its features are hardly better than ResNet-18's.
PICTURE_MODELS = {
    "dinov2": PictureModel(DINOV2, 154, lambda images, side: dinov2_forward(normalize_images(images), side)),
    "resnet18": PictureModel(RESNET18, 160, resnet18_forward),
}
DEFAULT_PICTURE_MODEL = "dinov2"


def picture_features(images: Pictures, model: str = DEFAULT_PICTURE_MODEL) -> Float[np.ndarray, "images features"]:
    """A frozen network's features of one batch of pictures.

    Args:
        images: RGB values from 0 to 255.
        model: "dinov2" for DINOv2-small, or "resnet18".

    Returns:
        384 features for each picture from DINOv2-small, or 512 from ResNet-18.

    Raises:
        DownloadError: If the network's weights are not on this machine and cannot be downloaded.
    """
    check_name("picture model", model, tuple(PICTURE_MODELS))
    return PICTURE_MODELS[model].forward(images, PICTURE_MODELS[model].side)
