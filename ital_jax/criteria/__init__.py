"""Criteria as values, and the registry of their names. A criterion of your own can do all that ours can."""

from ital_jax.criteria._baselines import power
from ital_jax.criteria._criterion import Criterion, Round, of_samples
from ital_jax.criteria._finding import finding
from ital_jax.criteria._registry import names, register, resolve

__all__ = ["Criterion", "Round", "finding", "names", "of_samples", "power", "register", "resolve"]
