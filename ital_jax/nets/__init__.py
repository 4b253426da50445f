"""Flax networks: the thesis's architectures, their training step, and their posterior samples."""

from ital_jax.nets._augmentation import warp
from ital_jax.nets._modules import MLP, ConvNet, emnist_cnn, mnist_cnn
from ital_jax.nets._resnet import ResNet18
from ital_jax.nets._sampling import dropout_samples, embed, ensemble_samples, log_probs, mode
from ital_jax.nets._training import TrainState, init, train, train_step

__all__ = [
    "MLP",
    "ConvNet",
    "ResNet18",
    "TrainState",
    "dropout_samples",
    "embed",
    "emnist_cnn",
    "ensemble_samples",
    "init",
    "log_probs",
    "mnist_cnn",
    "mode",
    "train",
    "train_step",
    "warp",
]
