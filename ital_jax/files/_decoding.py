"""One picture file as a small, upright square of pixels."""

import functools
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import ExifTags, Image, ImageFile

SIDE = 160
MOST_PIXELS = 250_000_000  # Pillow holds at most 4 bytes for each.

# EPS is a program that Pillow hands to Ghostscript. The others it recognises but cannot decode.
_NOT_PICTURES = ("EPS", "BUFR", "GRIB", "HDF5", "MPEG")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Depth(IntEnum):
    """What a picture's values are. Only bytes have a known black and white."""

    BYTES = 0
    INTEGERS = 1
    FLOATS = 2


Scale = dict[Depth, tuple[float, float]]
"""The values that are shown as black and as white, for each depth beyond bytes."""


class TooLarge(Exception):
    """The picture has more than `MOST_PIXELS`, in a format that cannot be decoded at a smaller size."""


class Square(NamedTuple):
    """A decoded picture. `values` are on the file's own scale, and `opacity` runs from 0 to 1."""

    values: Float[np.ndarray, "side side 3"]
    opacity: Float[np.ndarray, "side side 1"]
    depth: Depth
    odd_exif: bool
    several_frames: bool


@functools.cache
def suffixes() -> dict[str, str]:
    """Pillow's name for the format of each suffix that is read."""
    from pillow_heif import register_heif_opener

    register_heif_opener()
    known = Image.registered_extensions()
    return {suffix: name for suffix, name in known.items() if name in Image.OPEN and name not in _NOT_PICTURES}


@contextmanager
def _opened(path: Path, least: int = 2 * SIDE) -> Iterator[ImageFile.ImageFile]:
    """Pillow's limit on pixels counts them before a picture is set to decode small, so ours takes its place."""
    suffixes()
    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, 2**31
    try:
        with Image.open(path, formats=[name for name in Image.ID if name not in _NOT_PICTURES]) as file:
            file.draft(None, (least, least))
            if file.width * file.height > MOST_PIXELS:
                raise TooLarge
            yield file
    finally:
        Image.MAX_IMAGE_PIXELS = limit


def _orientation(file: Image.Image) -> int | None:
    """The EXIF orientation, or None if it makes no sense. Cameras write 0 when they do not know it."""
    try:
        orientation = file.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception:  # Pillow's parser raises errors of many kinds on damaged EXIF.
        return None
    return orientation if orientation in range(9) else None


def _shrink(image: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """The values and the opacity at `SIDE` × `SIDE` pixels."""
    # Converting copies the picture, so a huge one is thinned out first. This filter alone works in every mode.
    image = image.resize((min(image.width, 16 * SIDE), min(image.height, 16 * SIDE)), Image.Resampling.NEAREST)
    if not image.mode.startswith(("I", "F")):
        pixels = np.asarray(image.convert("RGBA").resize((SIDE, SIDE), Image.Resampling.BICUBIC), np.float32)
        return pixels[..., :3], pixels[..., 3:] / 255
    values = np.asarray(image, np.float32)
    finite = np.isfinite(values)
    values = np.where(finite, values, values[finite].min() if finite.any() else np.float32(0))
    # The bicubic filter overshoots at edges, which would widen the shared scale.
    grey = np.asarray(Image.fromarray(values).resize((SIDE, SIDE), Image.Resampling.BILINEAR))
    return np.repeat(grey[..., None], 3, 2), np.ones((SIDE, SIDE, 1), np.float32)


def decode(path: Path) -> Square:
    """The first frame of the picture at `path`. A broken file raises whatever its format's decoder does."""
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        with _opened(path) as file:
            # Of 16-bit colour, Pillow keeps only the high bytes.
            high_bytes = file.mode.startswith("RGB") and re.search(";16[BLN]", str(file.tile[:1]))
            file.load()
            depth = Depth.INTEGERS if high_bytes else {"I": Depth.INTEGERS, "F": Depth.FLOATS}.get(file.mode[0])
            (values, opacity), orientation = _shrink(file), _orientation(file)
            # An MPO is a camera's JPEG with a preview or a depth map attached.
            several_frames = file.format != "MPO" and getattr(file, "is_animated", False)
    if orientation in _UPRIGHT:
        order = Image.fromarray(np.arange(SIDE**2, dtype=np.int32).reshape(SIDE, SIDE)).transpose(_UPRIGHT[orientation])
        values, opacity = (part.reshape(SIDE**2, -1)[np.asarray(order)] for part in (values, opacity))
    odd_exif = orientation is None or any("TiffImagePlugin" in complaint.filename for complaint in complaints)
    return Square(values * 257 if high_bytes else values, opacity, depth or Depth.BYTES, odd_exif, several_frames)


def to_bytes(square: Square, scale: Scale) -> UInt8[np.ndarray, "side side 3"]:
    """RGB from 0 to 255, on white where the picture is transparent."""
    black, white = scale.get(square.depth, (0, 255))
    brightness = np.clip((square.values.astype(float) - black) / (white - black or 1), 0, 1)
    return np.rint(255 * (brightness * square.opacity + 1 - square.opacity)).astype(np.uint8)
