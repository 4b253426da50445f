"""The transformer layer that the encoders of text and of pictures share."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ital_jax._compile import jit

Tokens = Float[Array, "inputs tokens width"]


class Affine(NamedTuple):
    """A dense layer's matrix, shaped [in, out], or a normalisation's scale; and the bias."""

    weight: Any
    bias: Any


class Layer(NamedTuple):
    """The weights of one layer: those of its attention, and those of its perceptron."""

    query: Affine
    key: Affine
    value: Affine
    attention_output: Affine
    attention_norm: Affine
    expand: Affine
    contract: Affine
    perceptron_norm: Affine


def read_affine(tensors: dict[str, Any], name: str) -> Affine:
    """The module of this name in a PyTorch model's state."""
    return Affine(tensors[f"{name}.weight"].T.astype("float32"), tensors[f"{name}.bias"].astype("float32"))


@jit("epsilon")
def layer_norm(norm: Affine, x: Float[Any, "... width"], epsilon: float) -> Float[Array, "... width"]:
    return jax.nn.standardize(x, epsilon=epsilon) * norm.weight + norm.bias


@jit("heads", "epsilon", "norm_first", "kept")
def apply_layer(
    layer: Layer,
    x: Tokens,
    real: Bool[Any, "inputs tokens"] | None,
    heads: int,
    epsilon: float,
    norm_first: bool,
    kept: int | None = None,
) -> Tokens:
    """Attention to the `real` tokens, and then a perceptron. Each is added to its input.

    BERT normalises each sum, and a vision transformer each input (`norm_first`). Callers loop over their layers in
    Python, so that only one layer is compiled for each shape. With `kept`, only that many of the first tokens are
    computed.
    """

    def dense(affine: Affine, x: Array) -> Array:
        return x @ affine.weight + affine.bias

    def attention(x: Array) -> Array:
        q, k, v = (
            dense(part, tokens).reshape(*tokens.shape[:2], heads, -1).swapaxes(1, 2)
            for part, tokens in ((layer.query, x[:, :kept]), (layer.key, x), (layer.value, x))
        )
        # Dividing after the second product, and not before it, saves a quarter of the layer's time on the CPU.
        logits = q * q.shape[3] ** -0.5 @ k.mT + (0 if real is None else jnp.where(real, 0, -1e9)[:, None, None])
        weights = jnp.exp(logits - logits.max(3, keepdims=True))
        mixed = weights @ v / weights.sum(3, keepdims=True)
        return dense(layer.attention_output, mixed.swapaxes(1, 2).reshape(len(x), -1, x.shape[2]))

    def perceptron(x: Array) -> Array:
        wide = dense(layer.expand, x)
        return dense(layer.contract, wide * (1 + jax.lax.erf(wide * 0.5**0.5)) / 2)  # JAX's GELU takes the slower erfc.

    for step, norm in ((attention, layer.attention_norm), (perceptron, layer.perceptron_norm)):
        x = x[:, :kept] + step(layer_norm(norm, x, epsilon) if norm_first else x)
        x = x if norm_first else layer_norm(norm, x, epsilon)
    return x
