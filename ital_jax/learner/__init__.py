"""Ask what to label, tell the answers, predict."""

from ital_jax.learner._answers import IRRELEVANT, SKIP
from ital_jax.learner._learner import Learner
from ital_jax.learner._picking import criteria

__all__ = ["IRRELEVANT", "SKIP", "Learner", "criteria"]
