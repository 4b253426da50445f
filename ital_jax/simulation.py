"""The one loop that plays a learner against known labels."""

from collections import namedtuple
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ital_jax._checks import check_count
from ital_jax.learner import Answer, Learner, as_list


class Point(NamedTuple):
    """A point of a classifier's learning curve. `calls` counts every answer, and `relevant` those that were a label."""

    calls: int
    accuracy: float
    log_loss: float
    relevant: int


def simulate(
    learner: Learner,
    answers: Sequence | np.ndarray,
    x_test: Any,
    y_test: Any,
    calls: int,
    *,
    batch: int = 1,
    measure: Callable[[int], bool] = lambda calls: True,
    on_point: Callable[[Any], None] = lambda point: None,
) -> pd.DataFrame:
    """Ask and tell until the learner has `calls` answers.

    Args:
        learner: It is left with those answers.
        answers: The oracle's answer for each row of the pool: a class or `IRRELEVANT`.
        x_test: The points on which accuracy is measured. The learner only predicts them.
        y_test: Their classes.
        calls: The budget, which includes the answers that the learner already has.
        batch: Rows asked for in each round.
        measure: Whether to measure at this number of calls. The first and the last round are always measured.
        on_point: Called with each point as it is measured.

    Returns:
        The learning curve, with the columns of `Point`. A regression's has `rmse` in place of `accuracy` and
        `log_loss`.

    Raises:
        ValueError: If the answers do not fit the pool, or the labels do not fit the test points.

    Examples:
        >>> x = np.linspace(-1, 1, 50)[:, None]
        >>> curve = simulate(Learner(x), x[:, 0] > 0, [[-0.8], [0.8]], [False, True], calls=4)
        >>> curve["calls"].tolist(), float(curve["accuracy"].iloc[-1])
        ([1, 2, 3, 4], 1.0)
    """
    answers, y_test = as_list(answers), as_list(y_test)
    if len(answers) != len(learner):
        raise ValueError(f"got {len(answers)} answers for a pool of {len(learner)} rows")
    if len(y_test) != np.shape(x_test)[0]:
        raise ValueError(f"got {len(y_test)} test labels for {np.shape(x_test)[0]} test points")
    check_count("calls", calls, max(len(learner.answers), 1))
    check_count("batch", batch)
    budget, curve = min(calls, len(learner)), list[tuple]()
    while True:
        spent = len(learner.answers)
        if spent and (spent == budget or not curve or measure(spent)):
            curve.append(_measure(learner, x_test, y_test))
            on_point(curve[-1])
        if spent == budget:
            return pd.DataFrame(curve)
        rows = learner.ask(min(batch, budget - spent))
        learner.tell(rows, [answers[row] for row in rows])


def _measure(learner: Learner, x_test: Any, y_test: list) -> tuple:
    told = list(learner.answers.values())
    figures = learner.likelihood.measure(learner.posterior if learner.has_labels else None, x_test, y_test)
    point = {"calls": len(told), **figures, "relevant": sum(not isinstance(label, Answer) for label in told)}
    return namedtuple("Point", point)(**point)
