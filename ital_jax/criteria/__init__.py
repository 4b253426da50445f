"""Criteria as values, and the registry of their names. A criterion of your own can do all that ours can."""

from ital_jax.criteria._criterion import Criterion, Round, of_samples
from ital_jax.criteria._registry import names, register, resolve

__all__ = ["Criterion", "Round", "names", "of_samples", "register", "resolve"]
