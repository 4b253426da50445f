"""What the commands say about a learner on stderr."""

import math
from typing import TYPE_CHECKING

from ital_jax.cli._process import say

if TYPE_CHECKING:
    from ital_jax import Learner


def say_progress(learner: "Learner", recall: float) -> None:
    """How good the learner is, or how its search stands; what it has learnt; and which labels look wrong."""
    if not learner.answers:
        return
    if learner.find is not None:
        search = learner.search(recall)
        say(f"Found {search.found:,} of {learner.find!r} in {len(learner.answers):,} answers.")
        say(search.advice)
        return
    estimate, show = learner.estimate(), learner.likelihood.show_error
    if math.isnan(estimate.error):
        say(estimate.caveat)
        return
    interval = f"between {show(estimate.low)} and {show(estimate.high)} (90% interval)"
    say(f"The {learner.likelihood.error_name} is {interval}, and likeliest {show(estimate.error)}.")
    if estimate.caveat:
        say(estimate.caveat)
    say(f"The next 50 labels are likely to bring it to {show(estimate.error - estimate.gain)}.")
    weights = learner.column_weights()
    if leading := [name for name, weight in weights.items() if weight > min(2 / len(weights), 0.7)][:4]:
        say(f"The model relies mostly on {', '.join(leading)}.")


def say_audit(learner: "Learner") -> None:
    """The audit's figures, if it has any."""
    if learner.audit_plan is None:
        return
    try:
        report = learner.audit()
    except ValueError:
        say("An audit has begun. Label its rows from the top; `ital suggest --audit` prints them.")
        return
    say(f"Audit of the model as it was at {report.labels:,} labels, on {report.audited:,} drawn rows (95% intervals):")
    show = learner.likelihood.show_error
    for name, figure in (("accuracy", report.accuracy), ("RMSE", report.rmse)):
        if figure:
            say(f"  {name} {show(figure.value)} ({show(figure.low)} to {show(figure.high)})")
    for label, row in report.classes.iterrows():
        figures = (
            f"{name} {'unknown' if math.isnan(row[name]) else show(row[name])} "
            f"({row[name + '_low']:.0%} to {row[name + '_high']:.0%})"
            for name in ("precision", "recall", "share")
        )
        say(f"  {getattr(label, 'value', label)}: {', '.join(figures)}")
