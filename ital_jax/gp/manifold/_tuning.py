"""The default model's tuned constants, each with its evidence.

They were chosen with seeds 100 and 101, on the tuning tables of `experiments/labels/table_tasks.py` and on the
first four dirty pools of `experiments/labels/efficiency_tasks.py`. A "point" is one of mean accuracy over the five
tables of classes.
"""

from typing import NamedTuple


class Tuning(NamedTuple):
    """The centres and spreads of the priors, and the settings of the trees and of the criterion.

    Attributes:
        views: The prior variances of `VIEWS`. With few labels, classes lean on the pool's geometry: a mixture of 0.4
            graph and 0.6 smooth was best on the dirty pools. Other centres changed the tables by under 0.2 points.
        noise: The prior variance of the labels' noise. From 0.03 to 0.2 made no difference.
        weight_below: The spread of the log weights below their mean. From 0.7 to 1.5 made no difference.
        weight_above: The scale of their heavy tail above it. 1.5 cost 0.3 points, as few labels then fit it too well.
        mean_weight: The smooth view's prior scale, in typical distances. 1 cost 0.4 points, and 0.25 cost 0.1.
        step: Of Adam on the evidence. From 0.15 to 0.4 made no difference.
        sharpness: Of the softmax over the GP's z-scores, before calibration. It was chosen on the dirty pools.
        tree_weight: The trees' prior share of the prediction. It has to be high, and firmly held, as the GP's left-out
            predictions flatter a kernel that has seen those labels: 0.4, loosely held, cost 0.2 points.
        tree_rate: The share of each boosting step that is taken. From 0.15 to 0.6 made no difference.
        ridge_weight: The prior factor of the ridge regression with few labels. On penguins labelled down a sorted file,
            0 gave 80%, 8 gave 94% and 16 gave 98%; on `churn`, 8 cost 2.5 points unless left-out labels may lower it.
            It is for tables with categories, which split the graph into parts that labels may miss. On dirty
            `satimage`, which has none, it cost 4 points.
        margin_focus: How strongly picks keep to the boundary once there are enough labels. From 2 to 30, runs
            differed by less than their noise, with 8 ahead by 0.8 points up to 100 labels.
        focus_after: The labels of each class at which that focus is half on. With a target it is 40, since on dirty
            `satimage` (seeds 103 to 108) an early focus cost 1.4 points at 30 labels.
    """

    views: tuple[float, ...] = (0.35, 0.5, 0.15, 0.05, 0.03)
    noise: float = 0.04
    weight_below: float = 1.0
    weight_above: float = 0.55
    mean_weight: float = 0.5
    step: float = 0.35
    sharpness: float = 4.5
    tree_weight: float = 0.7
    tree_rate: float = 0.35
    ridge_weight: float = 10.0
    margin_focus: float = 6.0
    focus_after: float = 10.0


# Numbers rarely follow clusters. From the centre for classes, the search often missed the two columns that matter in
# `puma32h`, and its error at 60 to 120 labels was 1.8 times as large.
FOR_NUMBERS = Tuning(
    (0.03, 0.05, 0.7, 0.2, 0.03), weight_above=0.7, mean_weight=0.7, step=0.5, tree_weight=0.3, tree_rate=0.2
)
