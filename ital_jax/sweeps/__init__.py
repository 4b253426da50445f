"""Simulated runs over criteria and seeds: `run` stores them in a folder as they go, and `compare` returns them."""

from ital_jax.sweeps._comparing import compare
from ital_jax.sweeps._dispatch import run
from ital_jax.sweeps._protocols import THESIS
from ital_jax.sweeps._settings import Settings
from ital_jax.sweeps._store import read_curves, read_settings

__all__ = ["THESIS", "Settings", "compare", "read_curves", "read_settings", "run"]
