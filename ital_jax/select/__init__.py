"""From samples or features to rows of the pool. `where` marks the rows that may be picked."""

from ital_jax.select._ascent import ascend
from ital_jax.select._batches import batch_bald, batch_dial, batch_epig
from ital_jax.select._geometric import coreset, cover
from ital_jax.select._greedy import copies_last, greedy, row_hashes
from ital_jax.select._top import leading_dial, top_dial

__all__ = [
    "ascend",
    "batch_bald",
    "batch_dial",
    "batch_epig",
    "copies_last",
    "coreset",
    "cover",
    "greedy",
    "leading_dial",
    "row_hashes",
    "top_dial",
]
