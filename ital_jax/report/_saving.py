"""One sentence on the labels that a learner has saved."""

import math

import pandas as pd

from ital_jax.report._measure import by_seed, calls_to_reach, measure_of

_NAMES = {"default": "the defaults", "random": "random picks", "forest": "the forest"}


def saving(curves: pd.DataFrame) -> str:
    """What the first criterion needs to match each other one's final figure, and how often it leads.

    Both counts are where a mean curve first reaches that figure. A criterion leads in a seed if its curve is better on
    average. The result is empty if there is nothing to compare.

    Args:
        curves: Learning curves, as from `sweeps.compare`.

    Returns:
        One sentence.
    """
    measure = measure_of(curves)
    (first, ours), *rivals = curves.groupby("criterion", sort=False)
    clauses = []
    for name, theirs in rivals:
        level, rival = by_seed(theirs, measure.column).iloc[-1].mean(), _NAMES.get(str(name), name)
        mine, other = (calls_to_reach(group, level) for group in (ours, theirs))
        lead = measure.sign * (by_seed(ours, measure.column) - by_seed(theirs, measure.column)).mean().dropna()
        wins = f"ahead in {(lead > 0).sum()} of {len(lead)} splits"
        figure = f"the final {measure.name} of {rival} ({measure.show(level)})"
        if level == 0 and measure.sign > 0:
            clauses.append(f"cannot be set against {rival}, whose {measure.name} stayed at 0 ({wins})")
        elif math.isinf(mine.calls):
            clauses.append(f"did not reach {figure} in {mine.budget} labels, so saved none ({wins})")
        else:
            verdict = f"{1 - mine.calls / other.calls:.0%} fewer" if mine.calls < other.calls else "so saved none"
            doubt = ", so it may be luck" * bool(mine.calls < other.calls and (len(lead) < 5 or (lead <= 0).any()))
            counts = f"{mine.calls:.0f} labels against {other.calls:.0f}"
            clauses.append(f"reached {figure} with {counts}, {verdict} ({wins}{doubt})")
    return f"On these rows, {_NAMES.get(str(first), first)} {', and '.join(clauses)}." if clauses else ""
