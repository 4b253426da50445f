"""Users' files: tables, embeddings, folders of images and saved samples in; CSV out. No input is ever written to."""

from ital_jax.files._data import Data, read_data, read_pool
from ital_jax.files._images import contact_sheet
from ital_jax.files._layout import Dialect
from ital_jax.files._output import check_destination, write_csv
from ital_jax.files._samples import look_independent, read_samples

__all__ = [
    "Data",
    "Dialect",
    "check_destination",
    "contact_sheet",
    "look_independent",
    "read_data",
    "read_pool",
    "read_samples",
    "write_csv",
]
