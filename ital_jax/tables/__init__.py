"""What each column of a table is, and its values as numbers. The commands and `Learner` share this."""

from ital_jax.tables._cells import MISSING, as_text, by_folded_name, folded, is_missing, listed, tidy
from ital_jax.tables._encoding import read_values
from ital_jax.tables._kinds import KINDS, Column
from ital_jax.tables._numbers import NumberFormat, number_format, read_numbers
from ital_jax.tables._schema import Schema

__all__ = [
    "KINDS",
    "MISSING",
    "Column",
    "NumberFormat",
    "Schema",
    "as_text",
    "by_folded_name",
    "is_missing",
    "folded",
    "listed",
    "number_format",
    "read_numbers",
    "read_values",
    "tidy",
]
