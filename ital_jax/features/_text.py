"""Texts as the embeddings of a sentence encoder with BERT's architecture."""

import functools
import json
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from ital_jax._blocks import round_up
from ital_jax.features._cache import cached_rows
from ital_jax.features._download import Content, Pretrained, read_pretrained
from ital_jax.features._transformer import Affine, Layer, apply_layer, layer_norm, read_affine

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_REVISIONS = {
    ENGLISH: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
_ARCHITECTURE = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}
_MODULES = (
    *(f"attention.self.{name}" for name in ("query", "key", "value")),
    *("attention.output.dense", "attention.output.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm"),
)
_BATCH_TOKENS = 1024


class TextModel(NamedTuple):
    """A sentence encoder whose files are on this machine.

    Attributes:
        name: Its name on the hub, or its folder.
        width: The length of an embedding.
        heads: The number of attention heads.
        epsilon: What its normalisations add to a variance.
        window: The most tokens that it reads at once.
        stamp: The places, sizes and times of its files, so that other weights never meet these in the cache.
    """

    name: str
    width: int
    heads: int
    epsilon: float
    window: int
    stamp: str


class _Weights(NamedTuple):
    words: Float[np.ndarray, "vocabulary width"]
    positions: Float[np.ndarray, "window width"]
    norm: Affine
    layers: list[Layer]


def _read(name: str, file: str, read: Callable[[str], Content]) -> Content:
    if not os.path.isdir(name):
        repository, _, revision = name.partition("@")
        return read_pretrained(Pretrained(repository, revision or _REVISIONS.get(repository, "main")), file, read)
    try:
        return read(os.path.join(name, file))
    except Exception as error:  # The parsers share no narrower class of errors.
        raise ValueError(f"cannot read {file} of the text model in {name}: {error}") from None


def _read_json(path: str) -> dict[str, Any]:
    return dict(json.loads(Path(path).read_bytes()))


def _stamp(path: str) -> str:
    return f"{os.path.realpath(path)} {os.path.getsize(path)} {os.path.getmtime(path)}"


def read_tokenizer(name: str) -> Any:
    """A model's tokenizer, set neither to pad nor to cut."""
    from tokenizers import Tokenizer

    tokenizer = _read(name, "tokenizer.json", Tokenizer.from_file)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def text_model(name: str) -> TextModel:
    """Find a sentence encoder and check its architecture. Its files are downloaded if need be, but not loaded.

    Args:
        name: A folder that sentence-transformers has saved, or a name on the hub, perhaps followed by `@revision`.

    Returns:
        The model's settings.

    Raises:
        ValueError: If the model is no BERT, or the folder lacks a file.
        DownloadError: If a file is needed and cannot be downloaded.
    """
    config = _read(name, "config.json", _read_json)
    for setting, needed in _ARCHITECTURE.items():
        if (found := config.get(setting, needed)) != needed:
            raise ValueError(f"the text model {name} has the {setting} {found!r}, and only {needed!r} can be run")
    try:
        sizes = config["hidden_size"], config["num_attention_heads"], config["layer_norm_eps"]
        positions = config["max_position_embeddings"]
    except KeyError as error:
        raise ValueError(f"config.json of the text model {name} lacks {error}") from None
    window = _read(name, "sentence_bert_config.json", _read_json).get("max_seq_length") or positions
    stamps = [_read(name, file, _stamp) for file in ("tokenizer.json", "model.safetensors")]
    return TextModel(name, *sizes, min(window, positions), " ".join(stamps))


@functools.lru_cache(2)
def _load(model: TextModel) -> tuple[Any, _Weights]:
    from safetensors.numpy import load_file

    stored = _read(model.name, "model.safetensors", load_file)
    tensors = {name.removeprefix("bert."): tensor for name, tensor in stored.items()}
    try:
        words, positions, kinds = (
            tensors[f"embeddings.{name}_embeddings.weight"].astype(np.float32, copy=False)
            for name in ("word", "position", "token_type")
        )
        norm = read_affine(tensors, "embeddings.LayerNorm")
        layers = [
            Layer(*(read_affine(tensors, f"encoder.layer.{index}.{module}") for module in _MODULES))
            for index in range(sum(name.endswith("query.weight") for name in tensors))
        ]
    except KeyError as error:
        raise ValueError(f"the weights of the text model {model.name} lack {error}") from None
    return read_tokenizer(model.name), _Weights(words, positions + kinds[0], *jax.device_put((norm, layers)))


def _token_sums(
    model: TextModel, weights: _Weights, tokens: Int[np.ndarray, "rows length"], real: Bool[np.ndarray, "rows length"]
) -> Float[np.ndarray, "rows width"]:
    """BERT's last layer, summed over the real tokens."""
    x = layer_norm(weights.norm, weights.words[tokens] + weights.positions[: tokens.shape[1]], model.epsilon)
    for layer in weights.layers:
        x = apply_layer(layer, x, real, model.heads, model.epsilon, False)
    return (np.asarray(x) * real[..., None]).sum(1)


def _windows(tokenizer: Any, texts: list[str], window: int) -> list[tuple[int, list[int]]]:
    """Each text cut into equal windows, as (row, tokens). The longest come first."""
    opening, closing = np.array_split(np.array(tokenizer.encode("").ids, int), 2)
    room = window - len(opening) - len(closing)
    windows = [
        (row, np.concatenate([opening, part, closing]).tolist())
        for row, encoding in enumerate(tokenizer.encode_batch(texts, add_special_tokens=False))
        for part in np.array_split(np.array(encoding.ids, int), max(-(-len(encoding) // room), 1))
    ]
    return sorted(windows, key=lambda found: -len(found[1]))


def _padded_length(tokens: int, window: int) -> int:
    """One of a few lengths, since each is compiled."""
    step = next(step for most, step in ((24, 4), (48, 8), (128, 16), (math.inf, 32)) if tokens <= most)
    return min(round_up(tokens, step), window)


def _embed(model: TextModel, texts: list[str]) -> np.ndarray:
    tokenizer, weights = _load(model)
    windows, start = _windows(tokenizer, texts, model.window), 0
    sums = np.zeros((len(texts), model.width), np.float32)
    while start < len(windows):
        length = _padded_length(len(windows[start][1]), model.window)
        size = max(_BATCH_TOKENS // length, 1)
        batch, start = windows[start : start + size], start + size
        padded = np.resize([tokens + [-1] * (length - len(tokens)) for _, tokens in batch], (size, length))
        found = _token_sums(model, weights, padded.clip(0), padded >= 0)
        np.add.at(sums, [row for row, _ in batch], found[: len(batch)])
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def sentence_features(texts: list[str], model: str | TextModel = ENGLISH) -> Float[np.ndarray, "texts width"]:
    """The mean of the encoder's last layer over all of a text's tokens, at unit length.

    A long text is read in several windows. Each text's embedding is cached on disk.

    Args:
        texts: The texts.
        model: What `text_model` takes or returns. By default, all-MiniLM-L6-v2.

    Returns:
        One row for each text.

    Raises:
        DownloadError: If the model is not on this machine and cannot be downloaded.
    """
    found = text_model(model) if isinstance(model, str) else model
    return cached_rows(f"sentences 1 {found}", texts, found.width, functools.partial(_embed, found))
