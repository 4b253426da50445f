"""Checks of names and counts, worded the same everywhere."""

from collections.abc import Collection
from numbers import Integral


def check_name(kind: str, name: object, valid: Collection[str]) -> None:
    if name not in valid:
        raise ValueError(f"unknown {kind} {name!r}; choose from {', '.join(valid)}")


def check_count(what: str, value: object, least: int = 1, most: int | None = None) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or value < least or (most is not None and value > most):  # type: ignore[operator]
        valid = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise ValueError(f"{what} must be a whole number {valid}, not {value}")
