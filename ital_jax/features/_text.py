"""Sentences as all-MiniLM-L6-v2 embeddings."""

import functools
import json
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ital_jax._compile import jit
from ital_jax.features._cache import cached
from ital_jax.features._download import Pretrained, read_pretrained

MODEL = Pretrained("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
_HEADS, _MOST_TOKENS, _BATCH = 12, 256, 32


@jit()
def embed_tokens(
    weights: dict[str, Array], tokens: Int[Array, "texts length"], real: Bool[Array, "texts length"]
) -> Float[Array, "texts width"]:
    """BERT, with the weights under their PyTorch names, and then the normalised mean over the real tokens."""

    def dense(x: Array, name: str) -> Array:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x: Array, name: str) -> Array:
        scaled = jax.nn.standardize(x, epsilon=1e-12)
        return scaled * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    word, position, kind = (
        weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
    )
    x = norm(word[tokens] + position[: tokens.shape[1]] + kind[0], "embeddings")
    for index in range(sum(name.endswith("query.weight") for name in weights)):
        layer = f"encoder.layer.{index}"
        q, k, v = (
            dense(x, f"{layer}.attention.self.{name}").reshape(*tokens.shape, _HEADS, -1)
            for name in ("query", "key", "value")
        )
        heard = jax.nn.dot_product_attention(q, k, v, mask=real[:, None, None, :]).reshape(x.shape)
        x = norm(x + dense(heard, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        hidden = jax.nn.gelu(dense(x, f"{layer}.intermediate.dense"), approximate=False)
        x = norm(x + dense(hidden, f"{layer}.output.dense"), f"{layer}.output")
    total = (x * real[..., None]).sum(1)
    return total / jnp.linalg.norm(total, axis=1, keepdims=True)


@functools.cache
def _load() -> tuple[Any, dict[str, Array]]:
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    tokenizer = read_pretrained(MODEL, "tokenizer.json", Tokenizer.from_file)
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)
    return tokenizer, jax.device_put(read_pretrained(MODEL, "model.safetensors", load_file))


def _embed(texts: list[str]) -> np.ndarray:
    tokenizer, weights = _load()
    tokens = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
    order, parts = np.argsort([len(ids) for ids in tokens], kind="stable"), []
    for start in range(0, len(order), _BATCH):
        rows = [tokens[row] for row in np.resize(order[start : start + _BATCH], _BATCH)]
        length = max(1 << (max(map(len, rows)) - 1).bit_length(), 16)
        padded = np.array([ids + [-1] * (length - len(ids)) for ids in rows], np.int32)
        parts.append(embed_tokens(weights, padded.clip(0), padded >= 0))
    return np.concatenate(parts)[np.argsort(order)]


def sentence_features(texts: list[str]) -> Float[np.ndarray, "texts 384"]:
    """Unit embeddings of each text's first 256 tokens. They are cached on disk by content."""
    return cached(str(MODEL), json.dumps(texts).encode(), lambda: _embed(texts))
