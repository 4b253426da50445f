"""The architectures. Each returns logits, and sows its last hidden layer as `embedding`."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from ital_jax.nets._layers import Conv, Images, max_pool


class MLP(nn.Module):
    """Dense layers with ReLU and dropout, on the flattened input. With none, dropout applies to the input.

    Attributes:
        classes: The number of outputs.
        hidden: The width of each hidden layer.
        rate: The share of units that dropout removes.
    """

    classes: int
    hidden: tuple[int, ...] = (128, 128)
    rate: float = 0.5

    @nn.compact
    def __call__(self, x: Float[Array, "batch ..."], train: bool = False) -> Float[Array, "batch classes"]:
        x = embedding = x.reshape(len(x), -1)
        for width in self.hidden:
            embedding = nn.relu(nn.Dense(width)(x))
            x = nn.Dropout(self.rate, deterministic=not train)(embedding)
        if not self.hidden:
            x = nn.Dropout(self.rate, deterministic=not train)(x)
        self.sow("intermediates", "embedding", embedding)
        return nn.Dense(self.classes)(x)


class ConvNet(nn.Module):
    """Blocks of convolution, channel dropout, max-pooling and ReLU, then an `MLP` (section 5.3.2).

    Channel dropout commutes with pooling and ReLU, so each block's mask is applied to the next block's input.

    Attributes:
        classes: The number of outputs.
        channels: The channels of each block.
        kernel: The side of each convolution.
        hidden: The width of the hidden layer.
        rate: The share of channels and units that dropout removes.
    """

    classes: int
    channels: tuple[int, ...]
    kernel: int
    hidden: int
    rate: float = 0.5

    @nn.compact
    def __call__(self, x: Images, train: bool = False) -> Float[Array, "batch classes"]:
        x, keep = x.reshape(*x.shape[:3], -1), None
        for block, features in enumerate(self.channels):
            sampling = train and block == 1 and len(x) == 1  # `dropout_samples` passes one example at a time.
            x = nn.relu(max_pool(Conv(features, self.kernel, by_channel=sampling)(x, keep)))
            keep = nn.Dropout(self.rate, deterministic=not train)(jnp.ones((len(x), features), x.dtype))
        assert keep is not None
        return MLP(self.classes, (self.hidden,), self.rate)(x * keep[:, None, None], train)


def mnist_cnn(classes: int = 10) -> ConvNet:
    """The thesis's MNIST network (section 5.3.2).

    Args:
        classes: The number of outputs.

    Returns:
        The module.
    """
    return ConvNet(classes, channels=(32, 64), kernel=5, hidden=128)


def emnist_cnn(classes: int = 47) -> ConvNet:
    """The thesis's EMNIST network (section 5.3.3).

    Args:
        classes: The number of outputs.

    Returns:
        The module.
    """
    return ConvNet(classes, channels=(32, 64, 128), kernel=3, hidden=512)
