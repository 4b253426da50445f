"""Folders of pictures. The network is replaced by the picture's four corners, so that features can be read by eye."""

import os
import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from ital_jax.features import _cache
from ital_jax.files import _decoding, _images
from ital_jax.files._images import contact_sheet, read_pictures


@pytest.fixture(autouse=True)
def computed(tmp_path, monkeypatch):
    calls = []

    def corners(images, model):
        calls.append(model)
        return images[:, 20::120, 20::120].reshape(1, 12).astype(np.float32)

    monkeypatch.setattr(_cache, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(_images, "picture_features", corners)
    return calls


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pool").mkdir()
    return tmp_path / "pool"


def save(path, value=100, dtype=np.uint8, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.full((32, 48), value, dtype)).save(path, **options)


def test_every_format_gives_the_same_picture(folder):
    _decoding.suffixes()
    names = [f"a.{suffix}" for suffix in ["JPG", "avif", "bmp", "gif", "heic", "jfif", "jp2", "pgm", "tga", "webp"]]
    for name in names:
        save(folder / name)
    save(folder / "no suffix", format="PNG")
    pictures = read_pictures(folder)
    assert (pictures.names, pictures.notes) == ([*names, "no suffix"], [])
    assert_allclose(pictures.features, 100, atol=2)


def test_files_that_are_left_out_are_named_every_time(folder):
    save(folder / "good.png")
    save(folder / ".hidden.png")
    save(folder / "program.eps")
    (folder / "cut.png").write_bytes((folder / "good.png").read_bytes()[:50])
    (folder / "empty.jpg").touch()
    (folder / "notes.txt").write_text("words")
    (folder / "gone.png").symlink_to("nowhere")
    os.mkfifo(folder / "pipe.png")
    first, second = read_pictures(folder), read_pictures(folder)
    assert first.names == ["good.png"] and first.notes == second.notes
    assert all(repr(name) in first.notes[0] for name in set(os.listdir(folder)) - {"good.png"})
    (folder / "good.png").unlink()
    with pytest.raises(ValueError, match="no pictures.*cut.png"):
        read_pictures(folder)


def test_linked_folders_are_read_once(folder, tmp_path):
    save(folder / "real" / "1.png")
    save(tmp_path / "outside" / "2.png")
    save(tmp_path / "beside.png")
    for name, place in {"a": "real", "b": "../outside", "c": "../outside", "real/loop": "..", "up": ".."}.items():
        (folder / name).symlink_to(place)
    pictures = read_pictures(folder)
    assert pictures.names == ["b/2.png", "real/1.png"]
    assert "'a/', 'c/', 'real/loop/', 'up/'" in pictures.notes[0]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_pictures_are_turned_upright(folder, suffix):
    image = Image.fromarray(np.kron([[0, 80], [160, 240]], np.ones((32, 32))).astype(np.uint8)).convert("RGB")
    expected = []
    for orientation in range(1, 9):
        image.getexif()[274] = orientation
        image.save(folder / f"{orientation}.{suffix}", exif=image.getexif())
        expected.append(np.asarray(ImageOps.exif_transpose(image))[8::48, 8::48].ravel())
    assert_allclose(read_pictures(folder).features, expected, atol=2)


def test_odd_exif_and_further_frames_are_named_and_the_pictures_kept(folder):
    save(folder / "cut.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\x09\0\x12")
    save(folder / "junk.png", exif=b"Exif\0\0nonsense")
    save(folder / "stack.tif", save_all=True, append_images=[Image.new("L", (48, 32))])
    pictures = read_pictures(folder)
    assert_allclose(pictures.features, np.full((3, 12), 100), atol=1)
    assert "'cut.jpg', 'junk.png' (odd EXIF" in pictures.notes[0] and "'stack.tif' (only the first" in pictures.notes[0]


def test_the_limit_counts_the_pixels_that_are_decoded(folder, monkeypatch):
    monkeypatch.setattr(_decoding, "MOST_PIXELS", 500_000)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    for name in ("huge.jpg", "huge.png"):
        Image.new("L", (2600, 2600), 100).save(folder / name)
    pictures = read_pictures(folder)
    assert pictures.names == ["huge.jpg"] and "'huge.png' (over" in pictures.notes[0]
    assert Image.MAX_IMAGE_PIXELS == 1000


def test_deep_pictures_share_the_pools_scale(folder, tmp_path):
    for name, value, dtype in [("a.png", 0, "<u2"), ("b.tif", 1600, ">u2"), ("c.png", 4080, "<u2"), ("d.png", 7, "u1")]:
        save(folder / name, value, dtype)
    for name, value in [("e.tif", 0.25), ("f.tif", 0.5)]:
        save(folder / name, value, np.float32)
    pool = read_pictures(folder)
    assert pool.features[:, 0].tolist() == [0, 100, 255, 7, 0, 255]
    save(tmp_path / "target" / "a.png", 800, np.uint16)
    save(tmp_path / "target" / "b.png", 9000, np.uint16)
    target = read_pictures(tmp_path / "target", pool)
    assert target.features[:, 0].tolist() == [50, 255] and "'b.png' (clipped" in target.notes[0]
    save(folder / "g.png", 8160, np.uint16)
    assert read_pictures(folder).features[1, 0] == 50


def test_twelve_bit_colour_is_not_black(folder):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header, pixel = struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0), struct.pack(">B3H", 0, 4095, 0, 1365)
    chunks = map(chunk, (b"IHDR" + header, b"IDAT" + zlib.compress(pixel), b"IEND"))
    (folder / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    assert read_pictures(folder).features[0, :3].tolist() == [255, 0, 85]


def test_only_new_content_is_computed_and_an_unchanged_folder_is_not_opened(folder, computed, monkeypatch):
    for value in range(3):
        save(folder / f"{value}.png", value)
    read_pictures(folder)
    (folder / "0.png").rename(folder / "3.png")
    save(folder / "1.png", 99)
    changed = read_pictures(folder)
    assert changed.features[:, 0].tolist() == [99, 2, 0] and len(computed) == 4
    monkeypatch.setattr(_images, "decode", None)
    assert_array_equal(read_pictures(folder).features, changed.features)


def test_a_contact_sheet_takes_any_name_and_the_pools_scale(folder, tmp_path):
    names = ["猫.png", "قطة.png", "кот\n🐈.png", "long" * 50 + ".png"]
    for index, name in enumerate(names):
        save(folder / name, 1000 * index, np.uint16)
    save(folder / "brightest.png", 5000, np.uint16)
    contact_sheet(folder, names, tmp_path / "sheet.png", like=read_pictures(folder))
    with Image.open(tmp_path / "sheet.png") as sheet:
        assert np.asarray(sheet)[80, 80::164, 0].tolist() == [0, 51, 102, 153, 255]


def test_each_network_has_its_own_cache_and_a_target_uses_the_pools(tmp_path, computed):
    for name, colour in (("pool", "red"), ("target", "blue")):
        (tmp_path / name).mkdir()
        Image.new("RGB", (8, 8), colour).save(tmp_path / name / "a.png")
    read_pictures(tmp_path / "pool")
    read_pictures(tmp_path / "target", read_pictures(tmp_path / "pool", model="resnet18"))
    assert computed == ["dinov2", "resnet18", "resnet18"]
    with pytest.raises(ValueError, match="picture model"):
        read_pictures(tmp_path / "pool", model="vgg")
