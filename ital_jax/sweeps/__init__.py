"""Simulated runs over criteria and seeds, stored in a folder as they go."""

from ital_jax.sweeps._dispatch import run
from ital_jax.sweeps._protocols import THESIS
from ital_jax.sweeps._settings import Settings
from ital_jax.sweeps._store import read_curves, read_settings

__all__ = ["THESIS", "Settings", "read_curves", "read_settings", "run"]
