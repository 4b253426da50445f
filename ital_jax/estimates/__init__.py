"""Figures that users can report, as pure functions: the error, an audit of it, and a test of recall.

They run in NumPy on values, and can be traced by JAX.
"""

from ital_jax.estimates._audit import PrioritySample, audited_mean, audited_share, priority_sample
from ital_jax.estimates._error import error_rate, gain_from, root_mean_square
from ital_jax.estimates._intervals import Interval, wilson
from ital_jax.estimates._recall import recall_p_value

__all__ = [
    "Interval",
    "PrioritySample",
    "audited_mean",
    "audited_share",
    "error_rate",
    "gain_from",
    "priority_sample",
    "recall_p_value",
    "root_mean_square",
    "wilson",
]
