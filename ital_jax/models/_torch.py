"""PyTorch modules as models. Only a user who passes one imports this file, and with it torch."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import torch
from jaxtyping import Float, PRNGKeyArray
from torch.nn import functional

from ital_jax.models._answers import Answers, Points
from ital_jax.models._base import FromSamples

_DROPOUTS = (functional.dropout, functional.dropout1d, functional.dropout2d, functional.dropout3d)
_BLOCK = 512  # the points in one forward pass


class Fit(NamedTuple):
    """The trained copy, in evaluation mode, and how many of its outputs are classes."""

    module: torch.nn.Module
    classes: int


@dataclass(frozen=True, eq=False)
class Torch(FromSamples):
    """A `torch.nn.Module` that maps a batch to logits. One output is the logit of class 1.

    Each fit trains a new copy from the module's own weights, on its own device, with the inputs unscaled. The samples
    are dropout masks, each shared by all points.

    Attributes:
        module: It is never changed, nor is torch's global random state.
        optimizer: From the parameters to their optimizer.
        steps: The fewest steps of training.
        epochs: The fewest passes over the labels.
        batch: The examples in a step.
        draws: Dropout samples.
        avoids_junk: Whether picks keep to the rows that are likely to be relevant.
    """

    module: torch.nn.Module
    optimizer: Callable[..., torch.optim.Optimizer] = partial(torch.optim.Adam, lr=1e-3, weight_decay=1e-2)
    steps: int = 200
    epochs: int = 20
    batch: int = 32
    draws: int = 100
    candidates: int | None = 512
    criterion: str = "epig"
    avoids_junk: bool = True

    keeps_numbers = True

    def fit(self, key: PRNGKeyArray, answers: Answers) -> Fit:
        x, y = answers.relevant()
        fit = Fit(copy.deepcopy(self.module), max(int(answers.classes), 2))
        x = _tensor(fit.module, x)
        y = torch.tensor(y, dtype=torch.long, device=x.device)
        with _seeded(key), torch.enable_grad():
            fit.module.eval()
            _log_probs(fit, x[:2])  # Lazy layers get their weights.
            optimizer = self.optimizer(fit.module.train().parameters())
            for _ in range(max(self.steps, self.epochs * len(y) // self.batch)):
                rows = torch.randperm(len(y))[torch.arange(self.batch) % len(y)]
                optimizer.zero_grad()
                functional.nll_loss(_log_probs(fit, x[rows]), y[rows]).backward()
                optimizer.step()
        fit.module.eval().zero_grad()
        return fit

    def log_probs(self, state: Fit, x: Points) -> Any:
        return _passes(jax.random.key(0), state, x, 1, dropout=False)[0]

    def samples(self, key: PRNGKeyArray, state: Fit, x: Points) -> Any:
        return _passes(key, state, x, self.draws, dropout=True)


class _SharedDropout(torch.overrides.TorchFunctionMode):
    """Within this, a dropout layer or function draws one mask for the whole batch, or if not `on` does nothing."""

    def __init__(self, on: bool) -> None:
        super().__init__()
        self.on = on

    def __torch_function__(self, function: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if function not in _DROPOUTS:
            return function(*args, **kwargs or {})
        x, options = args[0], {**(kwargs or {}), "training": self.on}
        mask = function(x.new_ones((1, *x.shape[1:])), **options)
        return x.mul_(mask) if options["inplace"] else x * mask


def _passes(key: PRNGKeyArray, fit: Fit, x: Points, n: int, dropout: bool) -> Float[np.ndarray, "n points classes"]:
    """`n` forward passes. Each block of points starts from the same seed, and so meets the same masks."""
    blocks = []
    for start in range(0, len(x), _BLOCK):
        block = _tensor(fit.module, x[start : start + _BLOCK])
        with _seeded(key), torch.no_grad(), _SharedDropout(dropout):
            blocks.append(torch.stack([_log_probs(fit, block.clone()) for _ in range(n)]).cpu().numpy())
    return np.concatenate(blocks, 1)


def _log_probs(fit: Fit, x: torch.Tensor) -> torch.Tensor:
    logits = fit.module(x).reshape(len(x), -1).float()
    if logits.shape[1] == 1:
        logits = functional.pad(logits, (1, 0))
    if logits.shape[1] < fit.classes:
        raise ValueError(f"the module has outputs for {logits.shape[1]} classes, but there are {fit.classes}")
    return logits[:, : fit.classes].log_softmax(1)


def _tensor(module: torch.nn.Module, x: Points) -> torch.Tensor:
    """`x` with the device and the type of the module's weights. Whole numbers stay so if it may look them up."""
    weights, x = next(module.parameters()), np.array(x)
    looks_up = any(isinstance(layer, torch.nn.Embedding | torch.nn.EmbeddingBag) for layer in module.modules())
    return torch.from_numpy(x).to(weights.device, torch.long if looks_up and x.dtype.kind in "iu" else weights.dtype)


@contextmanager
def _seeded(key: PRNGKeyArray) -> Iterator[None]:
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        torch.manual_seed(int(jax.random.bits(key, dtype=np.uint32)))
        yield
