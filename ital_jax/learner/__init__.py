"""Ask what to label, tell the answers, predict."""

from ital_jax.criteria import names as criteria
from ital_jax.learner._learner import Learner
from ital_jax.learner._log import IRRELEVANT, SKIP, Answer, Entry, as_list

__all__ = ["IRRELEVANT", "SKIP", "Answer", "Entry", "Learner", "as_list", "criteria"]
