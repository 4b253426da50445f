"""The peers' learning curves on ordinary tables and texts. Needs the `bench` extra.

`python -m experiments.labels.table_peers` computes all of them on one core, and resumes from `runs/`. They are kept
apart by the peers' own source and libraries, so a change to our learner does not make them run again.

Peers with random picks share the same rows. The others start from the first ten of those, and a classifier goes on
at random until it has seen two classes. MaxHerding needs no start.
"""

import hashlib
import json
import time
import warnings
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from sklearn.metrics import euclidean_distances, r2_score
from threadpoolctl import threadpool_limits

from experiments.labels import table_peer_models as models
from experiments.labels import table_peer_picks as picks
from experiments.labels import table_tasks as tasks
from experiments.labels.table_tasks import SCHEDULE, Task

SEEDS, TUNING_SEEDS = range(5), (100, 101)
NEAREST_ROWS = 600
MOST_COLUMN_SCALES = 40  # scikit-learn's gradient takes labels² values for each length scale.

_SOURCES = [
    Path(file).read_text(encoding="utf-8") for file in (__file__, models.__file__, picks.__file__, tasks.__file__)
]
_VERSIONS = [version(name) for name in ("scikit-learn", "lightgbm", "bmdal-reg", "numpy", "scipy", "pandas")]
STORE = models.RUNS / "table_peers" / hashlib.sha256(json.dumps([_SOURCES, _VERSIONS]).encode()).hexdigest()[:12]


def classify(model: str, x: np.ndarray, answers: np.ndarray, order: np.ndarray, margin: bool, seed: int, balance: bool):
    """Yield the test predictions of each round. `x` holds the pool's rows and then the test rows.

    Rows are taken from `order`, or with `margin` from among it. With `balance`, probabilities are divided by their
    mean over the pool, which is the rule that maximises balanced accuracy.
    """
    rows, size = order[: SCHEDULE[0]], len(answers)
    for batch in np.diff(SCHEDULE, append=SCHEDULE[-1]):
        free = order[~np.isin(order, rows)]
        chosen = np.arange(batch)
        if len(set(answers[rows])) == 1:
            yield np.full(len(x) - size, answers[rows[0]])
        else:
            points = models.in_span(x, rows) if model == "text" else x
            fitted = models.MODELS[model](seed, len(rows)).fit(points[rows], answers[rows])
            probabilities = fitted.predict_proba(points if margin or balance else points[size:])
            shares = probabilities[:size].mean(0) if balance else 1
            yield fitted.classes_[(probabilities[size - len(x) :] / shares).argmax(1)]
            if margin:
                chosen = picks.smallest_margins(probabilities[free], batch)
        rows = np.append(rows, free[chosen])


def regress(model: str, x: np.ndarray, answers: np.ndarray, order: np.ndarray, variance: bool, seed: int):
    """Yield the test predictions of each round, as `classify` does. They are clipped to the range of the labels."""
    rows, gp = order[: SCHEDULE[0]], models.GrowingGP(x.shape[1], scale_per_column=model == "ARD GP")
    for batch in np.diff(SCHEDULE, append=SCHEDULE[-1]):
        fitted = (gp if "GP" in model else models.MODELS[model](seed, len(rows))).fit(x[rows], answers[rows])
        yield fitted.predict(x[len(answers) :]).clip(answers[rows].min(), answers[rows].max())
        free, chosen = order[~np.isin(order, rows)], np.arange(batch)
        if variance and batch:
            chosen = (picks.gp_variance if "GP" in model else picks.forest_variance)(fitted, x[free], batch)
        rows = np.append(rows, free[chosen])


def class_peers(task: Task, order: np.ndarray, seed: int, balance: bool) -> Iterator[tuple[str, Iterator]]:
    rows = pd.concat([task.pool, task.x_test])
    plain, unskewed = models.encode(task.pool, rows), models.encode(task.pool, rows, unskew=True)
    pools = {"": order}
    if task.target is not None:
        distances = euclidean_distances(plain[order], models.encode(task.pool, task.target)).min(1)
        pools[", near the target"] = order[np.sort(np.argsort(distances)[:NEAREST_ROWS])]
    for where, pool in pools.items():
        for model, x in (("forest", plain), ("LightGBM", plain), ("logistic regression", unskewed)):
            for rule in ("random", "margin"):
                yield f"{model}, {rule}{where}", classify(model, x, task.answers, pool, rule == "margin", seed, balance)


def number_peers(task: Task, order: np.ndarray, seed: int) -> Iterator[tuple[str, Iterator]]:
    rows = pd.concat([task.pool, task.x_test])
    plain, unskewed = models.encode(task.pool, rows), models.encode(task.pool, rows, unskew=True)
    spread_out = picks.lcmd(plain[: len(order)], order[: SCHEDULE[0]], SCHEDULE[-1])
    features = {"extra trees": plain, "LightGBM regression": plain, "ridge": unskewed, "GP": unskewed}
    if plain.shape[1] <= MOST_COLUMN_SCALES:
        features["ARD GP"] = unskewed
    for model, x in features.items():
        name = model.removesuffix(" regression")
        yield f"{name}, random", regress(model, x, task.answers, order, False, seed)
        yield f"{name}, LCMD", regress(model, x, task.answers, spread_out, False, seed)
        if model in ("extra trees", "GP", "ARD GP"):
            yield f"{name}, variance", regress(model, x, task.answers, order, True, seed)


def text_peers(name: str, task: Task, order: np.ndarray, seed: int) -> Iterator[tuple[str, Iterator]]:
    for view in ("MiniLM", "TF-IDF"):
        products = models.text_products(name, task, view)
        cover = picks.max_herding(products[: len(order)], SCHEDULE[-1])
        for rule, rows in (("random", order), ("margin", order), ("MaxHerding", cover)):
            yield f"{view}, {rule}", classify("text", products, task.answers, rows, rule == "margin", seed, False)


def measure(name: str, variant: str, seed: int) -> dict[str, dict[str, list[float]]]:
    """Each peer's `quality` after each round, and for numbers its `r2` too."""
    task, results = tasks.make(name, seed, variant), {}
    order = np.random.default_rng([seed, 1]).permutation(len(task.pool))
    if name in tasks.TEXTS:
        peers = text_peers(name, task, order, seed)
    elif name in tasks.NUMBERS:
        peers = number_peers(task, order, seed)
    else:
        peers = class_peers(task, order, seed, balance=variant == "rare")
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore"),
        sklearn.config_context(skip_parameter_validation=True),
    ):
        for peer, run in peers:
            rounds = list(run)
            results[peer] = {"quality": [tasks.quality(name, variant, task.y_test, guesses) for guesses in rounds]}
            if name in tasks.NUMBERS:
                results[peer]["r2"] = [r2_score(task.y_test, guesses) for guesses in rounds]
    return results


def _path(name: str, variant: str, seed: int) -> Path:
    return STORE / f"{name} {variant} {seed}.json"


def is_stored(name: str, variant: str = "plain", seeds: Iterable[int] = SEEDS) -> bool:
    """Whether `peer_curves` has nothing to compute."""
    return all(_path(name, variant, seed).exists() for seed in seeds)


def peer_curves(
    name: str, variant: str = "plain", seeds: Iterable[int] = SEEDS, metric: str = "quality"
) -> dict[str, np.ndarray]:
    """Each peer's `quality` or `r2`, as `[seeds, rounds]`. Seeds that are not stored yet are computed and stored."""
    runs = []
    for seed in seeds:
        if not (path := _path(name, variant, seed)).exists():
            text = json.dumps(measure(name, variant, seed))
            STORE.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_text(text)
            path.with_suffix(".part").replace(path)
        runs.append(json.loads(path.read_text()))
    return {peer: np.array([run[peer][metric] for run in runs]) for peer in runs[0]}


if __name__ == "__main__":
    tuning = tasks.TUNING_CLASSES + tasks.TUNING_NUMBERS + tasks.TEXTS
    everything = tasks.HELD_OUT_CLASSES + tasks.HELD_OUT_NUMBERS + tuning
    jobs = [(name, "plain", seed) for seed in TUNING_SEEDS for name in tuning]
    jobs += [(name, "plain", seed) for seed in SEEDS for name in everything]
    jobs += [(name, variant, seed) for seed in SEEDS for variant, names in tasks.VARIANTS.items() for name in names]
    for number, (name, variant, seed) in enumerate(jobs, 1):
        start = time.process_time()
        final = {peer: curve[0, -1] for peer, curve in peer_curves(name, variant, [seed]).items()}
        best, seconds = max(final, key=final.get), time.process_time() - start
        print(f"{number}/{len(jobs)} {name} {variant} {seed}: {seconds:.0f} s; {best} {final[best]:.4g}", flush=True)
