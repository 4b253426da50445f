"""Channel capacity, and the minimax regret that is a conditional capacity (Theorem 1)."""

from ital_jax.channels._capacity import Solution, capacity, check_transition, information, solve
from ital_jax.channels._minimax import Split, labellings, minimax_regret, regrets, ual_split

__all__ = [
    "Solution",
    "Split",
    "capacity",
    "check_transition",
    "information",
    "labellings",
    "minimax_regret",
    "regrets",
    "solve",
    "ual_split",
]
