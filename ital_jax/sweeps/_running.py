"""Doing runs of a sweep, or what is left of them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from ital_jax.learner import IRRELEVANT
from ital_jax.simulation import Point, simulate
from ital_jax.sweeps import _store
from ital_jax.sweeps._protocols import set_up
from ital_jax.sweeps._settings import Run, Settings


class Job(NamedTuple):
    """Another process that is doing `work`. Ask whether it `failed` only once it is `done`."""

    done: Callable[[], bool]
    failed: Callable[[], bool]
    log: Path


def work(settings: Settings, folder: Path, runs: list[Run], on_save: Callable[[Run], None] = lambda run: None) -> None:
    """Do the runs that no other process holds, then wait for the rest: their holder may be a killed command's."""
    _store.check_code(folder)  # The source may have been edited while this job was in a queue.
    for timeout in (0, -1):
        for run in runs:
            with suppress(Timeout), FileLock(_store.run_path(folder, *run).with_suffix(".lock"), timeout=timeout):
                _run_one(settings, folder, *run, on_save)


def _run_one(settings: Settings, folder: Path, criterion: str, seed: int, on_save: Callable[[Run], None]) -> None:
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
        on_save((criterion, seed))

    batch = settings.batch or 1

    def measure(calls: int) -> bool:
        return calls <= 100 or calls % settings.every < batch

    test = (task.x_test, task.y_test)
    simulate(learner, task.answers, *test, settings.calls, batch=batch, measure=measure, on_point=save)
