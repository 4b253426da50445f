"""Tables and plots of learning curves, which are frames with the columns of `curves.csv`."""

from ital_jax.report._measure import Reach, by_seed, calls_to_reach
from ital_jax.report._output import markdown, plot, table, write
from ital_jax.report._saving import saving

__all__ = ["Reach", "by_seed", "calls_to_reach", "markdown", "plot", "saving", "table", "write"]
