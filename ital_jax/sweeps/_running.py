"""Running a sweep, or what is left of it."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from ital_jax.learner import IRRELEVANT
from ital_jax.simulation import Point, simulate
from ital_jax.sweeps import _store
from ital_jax.sweeps._protocols import complete, set_up
from ital_jax.sweeps._settings import Settings


def run(settings: Settings, folder: Path | str, progress: Callable[[int, int], None] = lambda *_: None) -> pd.DataFrame:
    """Run the sweep in `folder`, going on from what is stored there, and return its curves.

    `progress` is called with the oracle calls made so far and their total.
    """
    settings, folder = complete(settings), Path(folder)
    _store.claim(folder, settings)
    runs = settings.runs()
    for done, (criterion, seed) in enumerate(runs):

        def report(calls: int, done: int = done) -> None:
            progress(done * settings.calls + calls, len(runs) * settings.calls)

        run_one(settings, folder, criterion, seed, report)
    return _store.read_curves(folder)


def run_one(settings: Settings, folder: Path, criterion: str, seed: int, progress: Callable[[int], None]) -> None:
    path = _store.run_path(folder, criterion, seed)
    path.parent.mkdir(exist_ok=True)
    stored = _store.read_run(path)
    if len(stored["rows"]) == settings.calls:
        return
    learner, task = set_up(settings, criterion, seed)
    learner.tell(stored["rows"], [task.answers[row] for row in stored["rows"]])
    curve = {point[0]: point for point in stored["curve"]}
    libraries = stored["libraries"] + [now for now in [_store.libraries()] if now not in stored["libraries"]]

    def save(point: Point) -> None:
        curve[point.calls] = point
        answers = learner.answers
        labels = [None if label is IRRELEVANT else label for label in answers.values()]
        about = {"settings": asdict(settings), "criterion": criterion, "seed": seed, "libraries": libraries}
        _store.write_run(path, {**about, "rows": list(answers), "labels": labels, "curve": list(curve.values())})
        progress(point.calls)

    def measure(calls: int) -> bool:
        return calls <= 100 or calls % settings.every < settings.batch

    test = (task.x_test, task.y_test)
    simulate(learner, task.answers, *test, settings.calls, batch=settings.batch, measure=measure, on_point=save)
