"""Users' files: tables, embeddings, pictures and saved samples in; tables out. No input is ever written to."""

from ital_jax.files._data import Data, is_table, read_data, read_pool
from ital_jax.files._images import contact_sheet
from ital_jax.files._journal import Journal, journal_path
from ital_jax.files._labels import describe_classes, label_text
from ital_jax.files._output import check_destination, write_table
from ital_jax.files._preview import preview
from ital_jax.files._samples import look_independent, read_samples
from ital_jax.files._sheet import finished_sheet, predictions_table, rows_table
from ital_jax.files._tables import Dialect

__all__ = [
    "Data",
    "Dialect",
    "Journal",
    "finished_sheet",
    "journal_path",
    "label_text",
    "predictions_table",
    "rows_table",
    "check_destination",
    "contact_sheet",
    "describe_classes",
    "is_table",
    "look_independent",
    "preview",
    "read_data",
    "read_pool",
    "read_samples",
    "write_table",
]
