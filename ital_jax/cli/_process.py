"""What a command sets up for its own process."""

import os

from ital_jax._storage import cache_folder


def cache_compilations() -> None:
    """Keep compiled code between commands: small jobs are mostly compilation. Call it before JAX is imported."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder() / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
