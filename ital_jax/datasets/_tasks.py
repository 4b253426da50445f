"""Active-learning problems with known answers. No test point is ever in a pool or a target."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits

from ital_jax._checks import check_name
from ital_jax.datasets._cache import load
from ital_jax.learner import IRRELEVANT


class Task(NamedTuple):
    """A pool with known answers, a target, and a test set.

    Attributes:
        pool: The unlabelled examples.
        answers: The oracle's answer for each row: a class, or `IRRELEVANT`.
        target: Unlabelled examples of the data that matters.
        x_test: More such examples, on which accuracy is measured.
        y_test: Their classes.
        initial: The rows that the thesis starts from.
    """

    pool: np.ndarray
    answers: list
    target: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    initial: np.ndarray


def _answers(labels: np.ndarray, classes: Sequence[int]) -> list:
    return [label if label in classes else IRRELEVANT for label in labels.tolist()]


def _per_class(random: np.random.Generator, labels: np.ndarray, classes: Sequence[int], count: int = 1) -> np.ndarray:
    """`count` random rows of each class, the classes taking turns."""
    return np.stack([random.choice(np.flatnonzero(labels == c), count, replace=False) for c in classes], 1).ravel()


def _digits(random: np.random.Generator, target_size: int = 100) -> Task:
    """scikit-learn's digits: 3, 5, 8 and 9 matter, in a pool of 1,000 digits of all kinds."""
    (x, y), classes = load_digits(return_X_y=True), (3, 5, 8, 9)
    pool, rest = np.split(random.permutation(len(x)), [1000])
    target, test = np.split(rest[np.isin(y[rest], classes)], [target_size])
    x = x.reshape(-1, 8, 8, 1)
    return Task(x[pool], _answers(y[pool], classes), x[target], x[test], y[test], _per_class(random, y[pool], classes))


def _mixture(
    name: str, junk: str | None, random: np.random.Generator, target_size: int = 100, size: int = 10_000, start: int = 1
) -> Task:
    """Chapter 5: the first `size` training images of `name`, then as many of `junk`. The target is from the others."""
    data = load(name)
    pool, labels = data.x_train[:size], data.y_train[:size]
    answers = labels.tolist()
    if junk:
        pool = np.concatenate([pool, load(junk).x_train[:size]])
        answers += [IRRELEVANT] * (len(pool) - len(labels))
    initial = _per_class(random, labels, np.unique(labels).tolist(), start)
    target = random.choice(data.x_train[size:], target_size, replace=False)
    return Task(pool, answers, target, data.x_test, data.y_test, initial)


def _half_relevant(
    name: str, random: np.random.Generator, target_size: int = 100, size: int = 10_000, start: int = 10
) -> Task:
    """A dirty pool from one set of ten classes: the odd ones matter."""
    data, classes = load(name), (1, 3, 5, 7, 9)
    labels, test = data.y_train[:size], np.isin(data.y_test, classes)
    target = random.choice(data.x_train[size:][np.isin(data.y_train[size:], classes)], target_size, replace=False)
    initial = _per_class(random, labels, classes, start)
    return Task(data.x_train[:size], _answers(labels, classes), target, data.x_test[test], data.y_test[test], initial)


def _usps(
    groups: tuple[tuple[int, ...], ...], clean: bool, random: np.random.Generator, target_size: int = 100
) -> Task:
    """Section 4.5.1: tell two groups of digits apart, each named by its first. The target leaves the test half."""
    data, names = load("usps"), {digit: group[0] for group in groups for digit in group}
    y_train, y_test = (np.array([names.get(digit, -1) for digit in y]) for y in (data.y_train, data.y_test))
    pool, classes = np.flatnonzero((y_train >= 0) | (not clean)), [group[0] for group in groups]
    target, test = np.split(random.permutation(np.flatnonzero(y_test >= 0)), [target_size])
    answers, initial = _answers(y_train[pool], classes), _per_class(random, y_train[pool], classes)
    return Task(data.x_train[pool], answers, data.x_test[target], data.x_test[test], y_test[test], initial)


TASKS: dict[str, Callable[..., Task]] = {
    "digits": _digits,
    "mnist": partial(_mixture, "mnist", None),
    "mnist+fashion": partial(_mixture, "mnist", "fashion_mnist"),
    "emnist": partial(_mixture, "emnist", None),
    "emnist+fashion": partial(_mixture, "emnist", "fashion_mnist"),
    "cifar10": partial(_mixture, "cifar10", None, start=100),
    "cifar10+svhn": partial(_mixture, "cifar10", "svhn", start=100),
    # Stand-ins for the four above, from files that cannot be downloaded: see docs/data.md.
    "emnist-subset": partial(_mixture, "emnist_subset", None),
    "emnist-subset+fashion": partial(_mixture, "emnist_subset", "fashion_mnist"),
    "cifar10-subset": partial(_mixture, "cifar10_subset", None, start=10),
    "cifar10-subset-half": partial(_half_relevant, "cifar10_subset"),
    "usps": partial(_usps, ((7,), (9,)), False),
    "usps-clean": partial(_usps, ((7,), (9,)), True),
    "usps-zero": partial(_usps, ((0,), (2, 4, 7, 8)), True),
}


def task(name: str, seed: int = 0, **options: int) -> Task:
    """A problem with known answers, for `simulate` or `sweeps.compare`.

    Args:
        name: One of `TASKS`.
        seed: It draws the target and the initial rows.
        **options: `target_size` is an option of every task.

    Returns:
        The task.

    Raises:
        ValueError: If the name is unknown, or as `load` does.

    Examples:
        >>> digits = task("digits")
        >>> digits.pool.shape, digits.target.shape
        ((1000, 8, 8, 1), (100, 8, 8, 1))
    """
    check_name("data", name, TASKS)
    return TASKS[name](np.random.default_rng(seed), **options)
