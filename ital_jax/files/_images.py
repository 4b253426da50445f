"""A folder of pictures."""

from pathlib import Path

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw, ImageOps

from ital_jax._storage import replacing
from ital_jax.features import resnet18_forward
from ital_jax.features._cache import cached
from ital_jax.features._images import WEIGHTS

_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_SIDE, _CAPTION, _PER_ROW = 160, 18, 5


def image_names(folder: Path) -> list[str]:
    """The pictures in `folder` and below it, sorted. Hidden files and folders are passed over."""
    paths = (
        path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES and path.is_file()
    )
    names = sorted(path.as_posix() for path in paths if not any(part.startswith(".") for part in path.parts))
    if not names:
        raise ValueError(f"{folder} has no pictures ({' '.join(_SUFFIXES)})")
    return names


def _open(path: Path) -> Image.Image:
    """Upright, on white where it is transparent, and square."""
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
            if image.mode.startswith(("I", "F")):  # Converting these directly would clip them at 255.
                values = np.asarray(image, float)
                image = Image.fromarray(np.uint8(255 * (values - values.min()) / (np.ptp(values) or 1)))
            image = image.convert("RGBA").resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read the picture {path}: {error}") from None
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def image_features(folder: Path, names: list[str]) -> Float[np.ndarray, "images 512"]:
    """ResNet-18's features, cached for each file, so that adding pictures does not redo the others."""

    def one(path: Path) -> np.ndarray:
        return cached(
            f"{WEIGHTS} {_SIDE}", path.read_bytes(), lambda: resnet18_forward(np.asarray(_open(path))[None], _SIDE)[0]
        )

    return np.stack([one(folder / name) for name in names])


def contact_sheet(folder: Path, names: list[str], destination: Path) -> None:
    """One picture of all of `names`, each above its name."""
    sheet = Image.new("RGB", (_PER_ROW * (_SIDE + 4), -(-len(names) // _PER_ROW) * (_SIDE + _CAPTION)), "white")
    for index, name in enumerate(names):
        left, top = index % _PER_ROW * (_SIDE + 4), index // _PER_ROW * (_SIDE + _CAPTION)
        sheet.paste(_open(folder / name), (left, top))
        ImageDraw.Draw(sheet).text((left + 2, top + _SIDE + 2), name[-28:], "black")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with replacing(destination) as partial:
        sheet.save(partial)
