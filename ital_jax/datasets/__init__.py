"""Benchmark data, and the active-learning tasks made of it."""

from ital_jax.datasets._cache import load
from ital_jax.datasets._formats import Dataset
from ital_jax.datasets._sample import penguins
from ital_jax.datasets._sources import SOURCES
from ital_jax.datasets._tasks import TASKS, Task, task

__all__ = ["SOURCES", "TASKS", "Dataset", "Task", "load", "penguins", "task"]
