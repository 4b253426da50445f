"""Information-theoretic active learning in JAX. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ital_jax import channels, datasets, gp, linear, models, nets, report, scores, select, separators, sweeps
    from ital_jax.learner import IRRELEVANT, Learner
    from ital_jax.simulation import simulate

__all__ = [
    "IRRELEVANT",
    "Learner",
    "channels",
    "datasets",
    "gp",
    "linear",
    "models",
    "nets",
    "report",
    "scores",
    "select",
    "separators",
    "simulate",
    "sweeps",
]

_HOMES = {"IRRELEVANT": "learner", "Learner": "learner", "simulate": "simulation"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
