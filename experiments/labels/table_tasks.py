"""Ordinary tables and texts as tasks: a pool with no labels to start with, and held-out rows that measure quality."""

import functools
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, balanced_accuracy_score, root_mean_squared_error

SCHEDULE = [*range(10, 101, 10), *range(120, 401, 20)]  # The calls so far, at the end of each round.

TUNING_CLASSES = ["churn", "spambase", "hpc", "nursery", "satimage"]
HELD_OUT_CLASSES = ["credit", "hypothyroid", "magic", "splice", "letter"]
TUNING_NUMBERS = ["concrete", "puma32h", "abalone"]
HELD_OUT_NUMBERS = ["airfoil", "compactiv", "ames"]
NUMBERS = TUNING_NUMBERS + HELD_OUT_NUMBERS
TEXTS = ["reviews", "courses", "banking77"]
TEXT_COLUMN = {"reviews": "text", "courses": "course", "banking77": "text"}

# Queries for the young applicants, the showers far from the camera's centre, the sequences with one base in one place,
# and the customers in the west of the United States.
SUBPOPULATIONS = {
    "credit": "Age <= 28",
    "magic": "x10 > x10.quantile(0.75)",
    "splice": "x35 == 'G'",
    "churn": "state in ['AK', 'AZ', 'CA', 'CO', 'HI', 'ID', 'MT', 'NM', 'NV', 'OR', 'UT', 'WA', 'WY']",
}
# The tables on which each variant runs.
VARIANTS = {
    "noisy_labels": list(SUBPOPULATIONS),
    "noise_columns": list(SUBPOPULATIONS),
    "rare": ["magic", "spambase", "hypothyroid"],
    "subpopulation": list(SUBPOPULATIONS),
}
POOL_ROWS, TEST_ROWS, TARGET_ROWS = 3000, 1500, 100


class Task(NamedTuple):
    """`answers[i]` is what the oracle says of `pool.iloc[i]`. No learner may see `y_test`."""

    pool: pd.DataFrame
    answers: np.ndarray
    target: pd.DataFrame | None
    x_test: pd.DataFrame
    y_test: np.ndarray


@functools.cache
def read(name: str) -> pd.DataFrame:
    """The whole table from `$ITAL_DATA`, with its labels in the column `label`."""
    folder = Path(os.environ["ITAL_DATA"])
    if name in ("satimage", "letter", "abalone"):
        return pd.read_csv(folder / f"{name}.csv").rename(columns={"rings": "label"})
    return pd.read_csv(folder / ("text" if name in TEXTS else "tables") / f"{name}.csv.gz")


def make(name: str, seed: int, variant: str = "plain") -> Task:
    """Draw a task from a table. The test rows are 30% of it, or 1,500 if that is fewer.

    Args:
        name: The table.
        seed: Decides the split, and whatever the variant draws.
        variant: `plain`; `noisy_labels`, where 10% of the answers are another class; `noise_columns`, with 40 more
            columns of Gaussian noise; `rare`, where the smaller class is thinned to 2% of the pool but not in the test
            rows; or `subpopulation`, where the target and the test rows come from one part of the table, and the pool
            from all of it. The first three have the same pool rows and test rows for a seed.

    Raises:
        ValueError: If the variant does not run on this table.
    """
    if variant != "plain" and name not in VARIANTS.get(variant, []):
        raise ValueError(f"There is no variant {variant!r} of {name!r}. The variants are {VARIANTS}.")
    random = np.random.default_rng(seed)
    table = read(name).iloc[random.permutation(len(read(name)))].reset_index(drop=True)
    if variant == "noise_columns":
        table = table.join(pd.DataFrame(random.standard_normal((len(table), 40))).add_prefix("noise_"))
    # A subpopulation is a small part of the held-out rows, so more are held out.
    held_out = (
        max(len(table) - POOL_ROWS, int(0.4 * len(table)))
        if variant == "subpopulation"
        else min(TEST_ROWS, int(0.3 * len(table)))
    )
    test, pool, target = table.iloc[:held_out], table.iloc[held_out:], None
    if variant == "subpopulation":
        members = test[test.index.isin(table.query(SUBPOPULATIONS[name]).index)]
        target, test = _columns(members.iloc[:TARGET_ROWS]), members.iloc[TARGET_ROWS:].head(TEST_ROWS)
    if variant == "rare":
        is_rare = pool["label"] == table["label"].value_counts().idxmin()
        common = pool[~is_rare].head(round(0.98 * POOL_ROWS))
        pool = pd.concat([common, pool[is_rare].head(round(len(common) * 2 / 98))]).sample(frac=1, random_state=random)
    pool = pool.head(POOL_ROWS)
    answers, y_test = (np.array(part["label"].tolist(), float if name in NUMBERS else None) for part in (pool, test))
    if variant == "noisy_labels":
        classes, codes = np.unique(answers, return_inverse=True)
        wrong = random.choice(len(codes), len(codes) // 10, replace=False)
        answers[wrong] = classes[(codes[wrong] + random.integers(1, len(classes), len(wrong))) % len(classes)]
    return Task(_columns(pool), answers, target, _columns(test), y_test)


def quality(name: str, variant: str, y_test: np.ndarray, predictions: np.ndarray) -> float:
    """Higher is better: accuracy, balanced accuracy for the variant `rare`, and negative RMSE for numbers."""
    if name in NUMBERS:
        return -float(root_mean_squared_error(y_test, predictions))
    return float((balanced_accuracy_score if variant == "rare" else accuracy_score)(y_test, predictions))


def _columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns="label").reset_index(drop=True)
