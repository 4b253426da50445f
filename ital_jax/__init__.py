"""Information-theoretic active learning in JAX. Each name is imported when it is first used."""

from typing import TYPE_CHECKING

from ital_jax._lazy import lazy_names

if TYPE_CHECKING:
    from ital_jax import (
        baselines,
        channels,
        criteria,
        datasets,
        estimates,
        features,
        files,
        gp,
        likelihoods,
        linear,
        loop,
        models,
        nets,
        parallel,
        report,
        scores,
        select,
        separators,
        sweeps,
        trees,
    )
    from ital_jax.learner import IRRELEVANT, SKIP, Learner
    from ital_jax.simulation import simulate
    from ital_jax.tables import Schema

__all__ = [
    "IRRELEVANT",
    "SKIP",
    "Learner",
    "Schema",
    "baselines",
    "channels",
    "likelihoods",
    "criteria",
    "loop",
    "datasets",
    "estimates",
    "features",
    "files",
    "gp",
    "linear",
    "models",
    "nets",
    "parallel",
    "report",
    "scores",
    "select",
    "separators",
    "simulate",
    "sweeps",
    "trees",
]

_HOMES = {
    "IRRELEVANT": "learner",
    "SKIP": "learner",
    "Learner": "learner",
    "Schema": "tables",
    "simulate": "simulation",
}

__getattr__ = lazy_names(__name__, {name: _HOMES.get(name, name) for name in __all__})


def __dir__() -> list[str]:
    return __all__
