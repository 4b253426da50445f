"""The data behind the stored files in this folder, and the script that wrote them with release 0.1.0 (48367ba).

The files stand for what users have on disk, so never write them again with later code.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from ital_jax import IRRELEVANT, SKIP, Learner, sweeps

FOLDER = Path(__file__).parent
POOL = (np.arange(90).reshape(30, 3) * 37 % 41) / 8
TARGET = POOL[::5] + 0.25
FRAME = pd.DataFrame(
    {
        "price": [None if row % 7 == 3 else row * 1.25 for row in range(30)],
        "count": [row * row % 11 for row in range(30)],
        "town": ["Zürich", "São Paulo", None, "東京", 'The "Big", Apple'] * 6,
        "sold": pd.to_datetime([None if row == 4 else f"2023-11-{row + 1:02}" for row in range(30)]),
        "listed": [f"2022-03-{row + 1:02}" for row in range(30)],
        "new": [row % 3 == 0 for row in range(30)],
    }
)

# For each file: the pool, the target, the settings and the answers.
LEARNERS = {
    "array": (
        POOL,
        TARGET,
        {"model": "gp", "criterion": "bald", "candidates": 20, "joint": False, "seed": 7},
        {9: "cat", 2: "dog", 4: IRRELEVANT, 17: SKIP, 11: "cat"},
    ),
    "frame": (FRAME, None, {"seed": 1}, {3: 1, 0: 0, 4: 1, 12: SKIP, 20: IRRELEVANT}),
    "linear": (POOL, None, {"model": "linear"}, {5: 2.5, 1: -0.125, 8: 3.0, 6: SKIP}),
    "float-classes": (POOL, None, {}, {0: 2.5, 7: 0.5, 3: 2.5, 10: 1.0}),
}
SWEEP = sweeps.Settings(criteria=("entropy", "random"), calls=4, seeds=2, batch=1)

if __name__ == "__main__":
    for name, (pool, target, settings, answers) in LEARNERS.items():
        learner = Learner(pool, target, **settings)
        learner.tell(list(answers), list(answers.values()))
        learner.save(FOLDER / f"learner-{name}.json")
    sweeps.run(SWEEP, FOLDER / "sweep")
