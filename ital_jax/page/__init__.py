"""The labelling page of `ital label`.

A `Session` answers the page's requests at once, from what is ready. A `Worker` owns the `Learner`, and gets picks and
figures ready in another thread. `serving` puts a session behind HTTP.
"""

from ital_jax.page._answers import Conflict, NotSaved
from ital_jax.page._app import Site
from ital_jax.page._server import serving
from ital_jax.page._session import Session
from ital_jax.page._worker import Worker

__all__ = ["Conflict", "NotSaved", "Session", "Site", "Worker", "serving"]
