"""The field's usual ways to pick rows, as pure functions of embeddings and predictions.

`Learner` and `loop.run` know each by name. `where` marks the rows that may be picked, and there must be at least `n`.
"""

from ital_jax.baselines._coverage import herding, lcmd
from ital_jax.baselines._seeding import badge
from ital_jax.baselines._transductive import bait, itl, vtl
from ital_jax.baselines._typical import typiclust
from ital_jax.baselines._uncertainty import margin, power

__all__ = ["badge", "bait", "herding", "itl", "lcmd", "margin", "power", "typiclust", "vtl"]
