"""A folder of pictures as features, and a sheet that shows some of them."""

import math
import os
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw, ImageFont
from tqdm import tqdm

from ital_jax._checks import check_name
from ital_jax._storage import replacing
from ital_jax.features import DEFAULT_PICTURE_MODEL, PICTURE_MODELS, cached, picture_features
from ital_jax.files._decoding import MOST_PIXELS, SIDE, Depth, Scale, TooLarge, decode, suffixes, to_bytes
from ital_jax.files._folders import list_files

SHEET_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".pdf")

_RECIPE = f"pictures 1 {SIDE} {Image.__version__}"  # Raise the number whenever decoding changes, to renew the cache.
_NAMES_SHOWN = 10
_GAP, _CAPTION, _PER_ROW = 4, 18, 5


class Pictures(NamedTuple):
    """The pictures of a folder.

    Attributes:
        names: Their paths relative to the folder, sorted.
        features: The network's features, one row for each name.
        notes: Sentences for the user, which name the files that were left out or read in part.
        scale: The black and the white that pictures of more than 8 bits share.
        model: The name of the network.
    """

    names: list[str]
    features: Float[np.ndarray, "pictures features"]
    notes: list[str]
    scale: Scale
    model: str


class _Outcome(IntEnum):
    READ = 0
    BROKEN = 1
    TOO_LARGE = 2


# What decoding a file has shown. `low` and `high` are its extreme values once it is small, when a hot pixel has faded.
_FINDINGS = np.dtype(
    [("outcome", "u1"), ("depth", "u1"), ("odd_exif", "?"), ("several_frames", "?"), ("low", "f4"), ("high", "f4")]
)


def _inspect(path: Path) -> np.ndarray:
    findings = np.zeros((), _FINDINGS)
    try:
        square = decode(path)
    except TooLarge:
        findings["outcome"] = _Outcome.TOO_LARGE
    except MemoryError:  # This says nothing about the file, so it must not be cached.
        raise
    except Exception:  # Each format's decoder has errors of its own.
        findings["outcome"] = _Outcome.BROKEN
    else:
        extremes = square.values.min(), square.values.max()
        findings[()] = _Outcome.READ, square.depth, square.odd_exif, square.several_frames, *extremes
    return findings


def _survey(folder: Path, names: list[str], stamps: dict[str, str]) -> np.ndarray:
    """The findings for each of `names`. They are cached one by one, and together for when no file has changed."""

    def one(name: str) -> np.ndarray:
        return cached(f"findings {_RECIPE}", os.fsencode(stamps[name]), lambda: _inspect(folder / name))

    def each() -> np.ndarray:
        return np.array([one(name) for name in names], _FINDINGS)

    return cached(f"survey {_RECIPE}", os.fsencode("\0".join(stamps[name] for name in names)), each)


def _features(
    folder: Path, names: list[str], stamps: dict[str, str], depths: np.ndarray, scale: Scale, model: str
) -> np.ndarray:
    """Each picture's features are cached by its content, so that adding or moving pictures redoes no others."""
    recipe = f"{_RECIPE} {PICTURE_MODELS[model].weights} {PICTURE_MODELS[model].side}"

    def one(path: Path, depth: Depth) -> np.ndarray:
        return cached(
            f"features {recipe} {scale.get(depth)}",
            path.read_bytes(),
            lambda: picture_features(to_bytes(decode(path), scale)[None], model)[0],
        )

    def each() -> np.ndarray:
        shown = tqdm(names, "Embedding pictures", unit="picture", disable=None, leave=False, delay=1)
        return np.stack([one(folder / name, depth) for name, depth in zip(shown, depths.tolist(), strict=True)])

    return cached(f"folder {recipe} {scale}", os.fsencode("\0".join(stamps[name] for name in names)), each)


def _shared_scale(findings: np.ndarray) -> Scale:
    groups = {depth: findings[findings["depth"] == depth] for depth in (Depth.INTEGERS, Depth.FLOATS)}
    return {
        depth: (float(group["low"].min()), float(group["high"].max())) for depth, group in groups.items() if len(group)
    }


def _beyond(findings: np.ndarray, scale: Scale) -> np.ndarray:
    """Which pictures exceed the scale by more than a tenth of its width."""
    beyond = np.zeros(len(findings), bool)
    for depth, (black, white) in scale.items():
        excess = np.maximum(black - findings["low"], findings["high"] - white)
        beyond |= (findings["depth"] == depth) & (excess > (white - black) / 10)
    return beyond


def _note(opening: str, names_by_reason: dict[str, list[str]]) -> list[str]:
    """One sentence that names the files of each reason, or none if there are no files."""
    parts = []
    for reason, names in names_by_reason.items():
        if names:
            more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
            parts.append(f"{', '.join(map(repr, sorted(names)[:_NAMES_SHOWN]))}{more} ({reason})")
    return [f"{opening}: {'; '.join(parts)}."] if parts else []


def read_pictures(folder: Path, like: Pictures | None = None, model: str | None = None) -> Pictures:
    """Read the pictures in `folder` and below it. A file that cannot be read is named, and the rest go on.

    Args:
        folder: The folder. Links in it are followed.
        like: The pool, when `folder` is a target or is to be predicted. Its scale and its network are then used.
        model: The network, from `features.PICTURE_MODELS`.

    Returns:
        The pictures that could be read, and notes on the others.

    Raises:
        ValueError: If there is no picture that can be read.
        features.DownloadError: If the network's weights are needed and cannot be downloaded.
    """
    model = like.model if like else model or DEFAULT_PICTURE_MODEL
    check_name("picture model", model, tuple(PICTURE_MODELS))
    stamps, left_out = list_files(folder)
    # Any file may be a picture. Those not named as one are surveyed apart, as a table of labels changes every round.
    named = [name for name in stamps if os.path.splitext(name)[1].lower() in suffixes()]
    others = sorted(stamps.keys() - set(named))
    files = np.array(named + others, object)
    findings = np.concatenate([_survey(folder, group, stamps) for group in (named, others)])
    is_named = np.arange(len(files)) < len(named)
    for row in np.flatnonzero(is_named & (findings["outcome"] == _Outcome.BROKEN)):
        findings[row] = _inspect(folder / files[row])  # The fault may have been the network drive's, not the file's.
    broken = findings["outcome"] == _Outcome.BROKEN
    left_out = {
        "broken or not readable": files[broken & is_named].tolist(),
        f"over {MOST_PIXELS:,} pixels": files[findings["outcome"] == _Outcome.TOO_LARGE].tolist(),
        "not pictures": files[broken & ~is_named].tolist(),
        **left_out,
    }
    notes = _note(f"Left out of {folder}", left_out)

    rows = sorted(np.flatnonzero(findings["outcome"] == _Outcome.READ), key=files.__getitem__)
    if not rows:
        raise ValueError(" ".join([f"{folder} has no pictures that can be read.", *notes]))
    files, findings = files[rows], findings[rows]
    scale = _shared_scale(findings) | (like.scale if like else {})
    in_part = {
        "odd EXIF, so perhaps not upright": files[findings["odd_exif"]].tolist(),
        "only the first frame": files[findings["several_frames"]].tolist(),
        "clipped to the pool's range of values": files[_beyond(findings, scale)].tolist(),
    }
    notes += _note(f"Read in part in {folder}", in_part)
    notes += [
        f"The pictures of more than 8 bits in {folder} share one scale, with {black:g} as black and {white:g} as white."
        for depth, (black, white) in scale.items()
        if like is None or depth not in like.scale
    ]
    features = _features(folder, files.tolist(), stamps, findings["depth"], scale, model)
    return Pictures(files.tolist(), features, notes, scale, model)


def contact_sheet(folder: Path, names: list[str], destination: Path, like: Pictures | None = None) -> None:
    """Save one picture of several, each above its place in the list and its name.

    Args:
        folder: The folder that `names` are relative to.
        names: The pictures to show, in order.
        destination: The file to write. Its suffix is one of `SHEET_SUFFIXES`.
        like: All the folder's pictures, whose scale is used. Without it, those shown share a scale of their own.
    """
    import matplotlib  # Its font has more scripts than Pillow's.

    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), 11)
    scale = like.scale if like else _shared_scale(np.array([_inspect(folder / name) for name in names], _FINDINGS))
    per_row, width, height = max(_PER_ROW, math.isqrt(len(names))), SIDE + _GAP, SIDE + _CAPTION
    sheet = Image.new("RGB", (per_row * width, max(math.ceil(len(names) / per_row), 1) * height), "white")
    for index, name in enumerate(names):
        left, top = index % per_row * width, index // per_row * height
        sheet.paste(Image.fromarray(to_bytes(decode(folder / name), scale)), (left, top))
        shown = " ".join(name.split())
        while font.getlength(caption := f"{index + 1}. {shown}") > SIDE:
            shown = "…" + shown[2:]
        ImageDraw.Draw(sheet).text((left, top + SIDE + 2), caption, "black", font)
    destination.parent.mkdir(parents=True, exist_ok=True)
    with replacing(destination) as partial:
        sheet.save(partial, Image.registered_extensions()[destination.suffix.lower()])
