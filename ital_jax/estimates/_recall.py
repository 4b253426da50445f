"""A test of whether a search has found enough of a class (Callaghan and Müller-Hansen 2020)."""

from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike, Bool

from ital_jax._eager import is_traced, namespace

_MOST_HITS = 20  # The stretches that are tested hold at most this many finds.


def recall_p_value(found: Bool[ArrayLike, "labels"], size: int, recall: float = 0.95) -> Any:
    """The p-value of the hypothesis that less than `recall` of the class has been found.

    If so many of the class were still hidden, the latest picks would have found some, even had they been random. The
    test asks how unlikely it is, by the hypergeometric law, that they found as few as they did. Picks that are better
    than random make it cautious.

    Args:
        found: Whether each labelled row was of the class, in the order in which they were picked.
        size: The number of rows in the pool.
        recall: The share of the class that is wanted.
    """
    xp, count = namespace(found), len(found)
    if is_traced(found):
        log_gamma = jax.scipy.special.gammaln
    else:
        from scipy.special import gammaln as log_gamma

    def log_choose(n: Any, k: Any) -> Any:
        value = log_gamma(n + 1.0) - log_gamma(k + 1.0) - log_gamma(xp.maximum(n - k, 0) + 1.0)
        return xp.where(k <= n, value, -np.inf)

    hidden = xp.floor(found.sum() / recall + 1e-6) + 1 - found.sum()  # The fewest that would spoil the recall.
    # The stretches are the last picks, back to just after the last find, the one before it, and so on.
    hits = np.arange(_MOST_HITS + 1)[:, None]
    lengths = (xp.cumsum(found[::-1]) <= hits).sum(1, keepdims=True)
    hits = xp.minimum(hits, found.sum())
    urn, marked, drawn = size - count + lengths, hidden + hits, np.arange(_MOST_HITS + 1)
    possible = (drawn <= hits) & (drawn <= lengths) & (marked <= urn)
    others = log_choose(xp.maximum(urn - marked, 0), xp.maximum(lengths - drawn, 0))
    chances = xp.exp(xp.where(possible, log_choose(marked, drawn) + others - log_choose(urn, lengths), -np.inf))
    return xp.minimum(chances.sum(1).min(), 1)
