"""One run of a sweep, or what is left of it."""

from dataclasses import asdict
from pathlib import Path

from ital_jax.learner import IRRELEVANT
from ital_jax.simulation import Point, simulate
from ital_jax.sweeps import _store
from ital_jax.sweeps._protocols import set_up
from ital_jax.sweeps._settings import Settings


def run_one(settings: Settings, folder: Path, criterion: str, seed: int) -> None:
    path = _store.run_path(folder, criterion, seed)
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

    batch = settings.batch or 1

    def measure(calls: int) -> bool:
        return calls <= 100 or calls % settings.every < batch

    test = (task.x_test, task.y_test)
    simulate(learner, task.answers, *test, settings.calls, batch=batch, measure=measure, on_point=save)
