"""Columns in which each cell is a list of numbers."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float


def vector(cell: Any) -> Float[np.ndarray, "length"] | None:
    """The numbers in a list, or in text such as "[0.1, 0.2]". Any other cell gives None."""
    if isinstance(cell, str) and cell.strip().startswith("["):
        cell = cell.strip("[] \n").replace(",", " ").split()
    if not isinstance(cell, list | tuple | np.ndarray):
        return None
    try:
        values = np.asarray(cell, np.float32).ravel()
    except (ValueError, TypeError):
        return None
    return values if values.size else None


def read_vectors(cells: pd.Series, length: int) -> Float[np.ndarray, "rows length"]:
    """One row for each cell, which is NaN unless the cell holds `length` numbers."""
    values = np.full((len(cells), length), np.nan, np.float32)
    for row, numbers in enumerate(map(vector, cells)):
        if numbers is not None and len(numbers) == length:
            values[row] = numbers
    return values
