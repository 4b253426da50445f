"""Separators under label noise (chapter 3): posterior matching for a threshold, and for a halfspace.

`transition[v, y]` is P(y | v) for the clean label v in {0, 1}, and any number of answers y.
"""

from ital_jax.separators._driver import Search, learn_halfspace, play, start
from ital_jax.separators._pivoted import Pivoted
from ital_jax.separators._successive import Successive
from ital_jax.separators._threshold import Steps, Threshold, barrier_samples, binary_channel, thesis_level

__all__ = [
    "Pivoted",
    "Search",
    "Steps",
    "Successive",
    "Threshold",
    "barrier_samples",
    "binary_channel",
    "learn_halfspace",
    "play",
    "start",
    "thesis_level",
]
