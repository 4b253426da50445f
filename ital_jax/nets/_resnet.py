"""ResNet-18, with the dropout of the thesis's CIFAR-10 experiments. Layers have their PyTorch names."""

import flax.linen as nn
from jaxtyping import Array, Float

from ital_jax.nets._layers import Images


class ResNet18(nn.Module):
    """Dropout follows the first three stages and precedes the head. With `classes` = 0, the output is the features."""

    classes: int
    rate: float = 0.5

    @nn.compact
    def __call__(self, x: Images, train: bool = False) -> Float[Array, "batch classes"]:
        def conv_norm(x: Images, conv: str, norm: str, width: int, size: int, stride: int) -> Images:
            x = nn.Conv(width, (size, size), stride, size // 2, use_bias=False, precision="highest", name=conv)(x)
            return nn.BatchNorm(not train, momentum=0.9, name=norm)(x)

        x = nn.max_pool(nn.relu(conv_norm(x, "conv1", "bn1", 64, 7, 2)), (3, 3), (2, 2), ((1, 1), (1, 1)))
        for stage, width in enumerate((64, 128, 256, 512), 1):
            for block in range(2):
                name, stride = f"layer{stage}.{block}.", 1 if x.shape[3] == width else 2
                change = nn.relu(conv_norm(x, name + "conv1", name + "bn1", width, 3, stride))
                change = conv_norm(change, name + "conv2", name + "bn2", width, 3, 1)
                if stride > 1:
                    x = conv_norm(x, name + "downsample.0", name + "downsample.1", width, 1, stride)
                x = nn.relu(x + change)
            if stage == 4:
                x = x.mean((1, 2))
                self.sow("intermediates", "embedding", x)
            x = nn.Dropout(self.rate, deterministic=not train)(x)
        return nn.Dense(self.classes, name="head")(x) if self.classes else x
