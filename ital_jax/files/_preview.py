"""A picture in a form that every browser can show."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from ital_jax.files._decoding import _UPRIGHT, Depth, Scale, Square, _opened, _orientation, decode, to_bytes

_LONGEST = 1600  # pixels


def preview(path: Path, scale: Scale) -> bytes:
    """The picture's first frame as an upright JPEG in its own proportions, with the brightness that the model sees.

    Args:
        path: The picture. A broken file raises whatever its format's decoder does.
        scale: The black and the white of the pool's pictures of more than 8 bits.
    """
    depth = decode(path).depth if scale else Depth.BYTES
    with _opened(path, _LONGEST // 2) as file:
        file.load()
        orientation, shrink = _orientation(file), min(2 * _LONGEST / max(file.size), 1)
        # This filter alone works in every mode.
        size = max(round(file.width * shrink), 1), max(round(file.height * shrink), 1)
        image = file.resize(size, Image.Resampling.NEAREST)
    if depth != Depth.BYTES:
        is_grey = image.mode.startswith(("I", "F"))
        values = np.asarray(image, np.float32)[..., None] if is_grey else np.asarray(image.convert("RGB"), "f4") * 257
        values = np.broadcast_to(np.nan_to_num(values, nan=scale[depth][0]), (image.height, image.width, 3))
        image = Image.fromarray(to_bytes(Square(values, np.ones((1, 1, 1)), depth, False, False), scale))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    image.thumbnail((_LONGEST, _LONGEST))
    image = image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image
    image.save(content := io.BytesIO(), "JPEG", quality=92, subsampling=0, comment=b"")
    return content.getvalue()
