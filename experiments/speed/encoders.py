"""The encoders of text and pictures, beside sentence-transformers and timm. Needs the `bench` extra and the weights.

Our text encoder gets an empty cache at each call, and the time to fill it counts.
"""

import os
import tempfile
from functools import partial

import numpy as np
import timm
import torch
from sentence_transformers import SentenceTransformer

from experiments.common import machine, publish, race
from ital_jax import features

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
random = np.random.default_rng(0)


def texts_race(peer, count, fewest, most):
    words = [word for word in sorted(peer.tokenizer.vocab) if word.isalpha() and word.isascii()]
    texts = [" ".join(random.choice(words, random.integers(fewest, most + 1))) for _ in range(count)]

    def ours():
        with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:
            return features.sentence_features(texts, MINILM)

    np.testing.assert_allclose(ours(), peer.encode(texts), atol=1e-4)
    forms = (partial(peer.encode, texts, batch_size=size) for size in (8, 64))
    row = race(f"{count} texts of {fewest} to {most} words", ours, "sentence-transformers", *forms, repeats=2)
    return row | {"first call, s": ""}


def pictures_race(name, architecture, **options):
    """The peer has the same architecture with random weights, and sees the pictures at the same size."""
    images, side = random.integers(256, size=(32, 160, 160, 3), dtype=np.uint8), features.PICTURE_MODELS[name].side
    peer = timm.create_model(architecture, num_classes=0, **options).eval().to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def theirs():
        x = torch.from_numpy(images).permute(0, 3, 1, 2) / 255
        return [peer(part) for part in torch.nn.functional.interpolate(x, side, mode="bicubic").split(16)]

    def ours():
        return [features.picture_features(part, name) for part in np.split(images, 2)]

    return race(f"32 pictures, {name}", ours, "timm", theirs, repeats=2)


if __name__ == "__main__":
    encoder = SentenceTransformer(MINILM)
    rows = [texts_race(encoder, 500, 4, 20), texts_race(encoder, 60, 120, 250)]
    rows += [pictures_race("dinov2", "vit_small_patch14_dinov2", img_size=154), pictures_race("resnet18", "resnet18")]
    publish("speed_encoders", rows, machine())
