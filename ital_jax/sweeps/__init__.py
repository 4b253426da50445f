"""Simulated runs over criteria and seeds: `run` stores them in a folder as they go, and `compare` returns them."""

from ital_jax._digest import code_digest
from ital_jax.sweeps._backtest import Backtest, read_backtest, stored_curves
from ital_jax.sweeps._comparing import compare
from ital_jax.sweeps._dispatch import run
from ital_jax.sweeps._protocols import THESIS
from ital_jax.sweeps._settings import Settings, Slurm
from ital_jax.sweeps._splitting import Labelled
from ital_jax.sweeps._store import made_by_this_code, read_curves, read_settings

__all__ = [
    "THESIS",
    "Backtest",
    "Labelled",
    "Settings",
    "Slurm",
    "code_digest",
    "compare",
    "made_by_this_code",
    "read_backtest",
    "read_curves",
    "read_settings",
    "run",
    "stored_curves",
]
