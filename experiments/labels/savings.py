"""How many labels a learner saves against the best of its peers. Curves are `[seeds, rounds]`, and higher is better."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from experiments.labels.table_tasks import SCHEDULE

LEVELS_AT = (100, 200, 400)


class Saving(NamedTuple):
    """`factor` is the peer's calls over ours, so under 1 we need more. `low` and `high` are its 95% interval."""

    factor: float
    low: float
    high: float
    peer: str


def calls_to(curve: np.ndarray, level: float) -> float:
    """The calls at which a curve first reaches a level, linear between rounds; infinite if it never does.

    Nothing is known before the first round, so no curve takes fewer calls than that round has.
    """
    reached = np.flatnonzero(curve >= level - 1e-12)
    if not len(reached):
        return np.inf
    if (after := reached[0]) == 0:
        return SCHEDULE[0]
    return float(np.interp(level, curve[after - 1 : after + 1], SCHEDULE[after - 1 : after + 1]))


def _factor(ours: np.ndarray, peer: np.ndarray) -> float:
    ratios = []
    for level in (peer[SCHEDULE.index(calls)] for calls in LEVELS_AT):
        our_calls = calls_to(ours, level)
        ratios.append(
            calls_to(peer, level) / our_calls if np.isfinite(our_calls) else calls_to(peer, ours[-1]) / SCHEDULE[-1]
        )
    return float(np.exp(np.mean(np.log(ratios))))


def saving(ours: np.ndarray, peers: Mapping[str, np.ndarray], resamples: int = 1000) -> Saving:
    """The best peer's calls over ours, to the quality that it has at 100, 200 and 400 calls, as a geometric mean.

    The best peer has the highest mean over seeds and rounds. Calls are read from the curves' means over seeds, and
    both sides count the first time that they reach a level: a peer that stopped improving is not charged for the rest.
    If we never reach a level, its ratio is the peer's calls to our final quality, over 400.

    Args:
        ours: Our quality after each round of `SCHEDULE`. For numbers, it is the negative RMSE.
        peers: Each peer's, for the same seeds in the same order.
        resamples: The size of the bootstrap. It draws the same seeds for both sides, and keeps the peer fixed.

    Returns:
        The saving, its interval and the peer's name.

    Raises:
        ValueError: If the curves differ in shape, do not have a column for each round, or are not finite.
    """
    ours = np.asarray(ours, float)
    for name, curves in [("our learner", ours), *peers.items()]:
        if np.shape(curves) != (len(ours), len(SCHEDULE)) or not np.isfinite(curves).all():
            raise ValueError(f"The curves of {name} must be finite, with the shape {(len(ours), len(SCHEDULE))}.")
    best = max(peers, key=lambda name: np.mean(peers[name]))
    theirs = np.asarray(peers[best], float)
    draws = np.random.default_rng(0).integers(len(ours), size=(resamples, len(ours)))
    low, high = np.quantile([_factor(ours[seeds].mean(0), theirs[seeds].mean(0)) for seeds in draws], [0.025, 0.975])
    return Saving(_factor(ours.mean(0), theirs.mean(0)), float(low), float(high), best)
