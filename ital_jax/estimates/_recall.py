"""A test of whether a search has found enough of a class (Callaghan and Müller-Hansen 2020)."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Bool

from ital_jax._eager import is_traced, namespace

_MOST_HITS = 20  # The stretches that are tested hold at most this many finds.


def recall_p_value(found: Bool[Any, "labels"], size: int, recall: float = 0.95) -> Any:
    """The p-value of the hypothesis that less than `recall` of the class has been found.

    If so many of the class were still hidden, the latest picks would have found some, even had they been random. The
    test asks how unlikely it is, by the hypergeometric law, that they found as few as they did. Picks that are better
    than random make it cautious.

    It may be looked at after every label. Each find begins a new stretch, and so a new chance of a false alarm, and the
    number of finds during which the recall is nearly reached grows with the number `h` of rows that would spoil it. So,
    as in Bonferroni's correction, the smallest chance is multiplied by `2 + 0.6 h`. Like Pocock's boundary, those
    constants are set by simulation of the worst case, which is random picks.

    Args:
        found: Whether each labelled row was of the class, in the order in which they were picked.
        size: The number of rows in the pool.
        recall: The share of the class that is wanted.

    Returns:
        The p-value. A search can stop when it is under 0.05.
    """
    xp, count = namespace(found), len(found)
    found = xp.asarray(found, bool)
    if is_traced(found):
        log_beta = jax.scipy.special.betaln
    else:
        from scipy import special

        log_beta = special.betaln

    def log_choose(n: Any, k: Any) -> Any:
        value = -xp.log1p(n) - log_beta(k + 1.0, xp.maximum(n - k, 0) + 1.0)
        return xp.where(k <= n, value, -np.inf)

    hidden = xp.floor(found.sum() / recall + 1e-6) + 1 - found.sum()  # The fewest that would spoil the recall.
    # The stretches are the last picks, back to just after the last find, the one before it, and so on.
    hits = np.arange(_MOST_HITS + 1)[:, None]
    lengths = (xp.cumsum(found[::-1]) <= hits).sum(1, keepdims=True)
    hits = xp.minimum(hits, found.sum())
    urn, marked, drawn = size - count + lengths, hidden + hits, np.arange(_MOST_HITS + 1)
    possible = (drawn <= hits) & (drawn <= lengths) & (marked <= urn)
    # The ways to place the marked rows in the urn are counted, since those numbers are small enough for float32.
    ways = log_choose(lengths, drawn) + log_choose(size - count, xp.maximum(marked - drawn, 0))
    chances = xp.exp(xp.where(possible, ways - log_choose(urn, xp.minimum(marked, urn)), -np.inf))
    return xp.minimum(chances.sum(1).min() * (2 + 0.6 * hidden), 1)
