"""Checks of names, counts and shapes, worded the same everywhere."""

from collections.abc import Collection
from numbers import Integral
from types import EllipsisType
from typing import Any


def check_name(kind: str, name: object, valid: Collection[str]) -> None:
    if name not in valid:
        raise ValueError(f"unknown {kind} {name!r}; choose from {', '.join(map(str, valid))}")


def check_count(what: str, value: object, least: int = 1, most: int | None = None) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or value < least or (most is not None and value > most):  # type: ignore[operator]
        valid = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise ValueError(f"{what} must be a whole number {valid}, not {value}")


def check_shape(name: str, array: Any, expected: tuple[int | None | EllipsisType, ...]) -> None:
    """Raise a ValueError unless `array` has this shape. `None` is any size, and `...` is any number of axes."""
    import chex  # It loads JAX, which `ital --help` does without.

    try:
        chex.assert_shape(array, expected)
    except AssertionError:
        sizes = ", ".join("any" if size is None else "..." if size is ... else str(size) for size in expected)
        raise ValueError(f"{name} must be shaped [{sizes}], not {list(array.shape)}") from None


def check_picking(pool: Any, n: int, *others: Any) -> None:
    """Refuse features that are not all shaped [points, features] alike, or a number of picks that the pool lacks."""
    for x in (pool, *others):
        check_shape("features, as [points, features],", x, (None, pool.shape[-1]))
    check_count("n", n, 1, len(pool))
