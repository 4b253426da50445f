"""Keeps LAPACK to one thread while a model is fitted.

On the CPU, JAX factorises matrices with SciPy's BLAS, whose threads wait for each other by spinning. A fit makes many
small factorisations, so if another program holds one of the cores, they make it about ten times slower.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

import jax
import scipy.linalg  # noqa: F401  It loads the library, which can only then be found.
from threadpoolctl import ThreadpoolController

from ital_jax._compile import is_tracing

P = ParamSpec("P")
R = TypeVar("R")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def on_one_lapack_thread(function: Callable[P, R]) -> Callable[P, R]:
    """`function`, which then waits for its result, so that the process has its own setting back afterwards."""

    @wraps(function)
    def limited(*args: P.args, **kwargs: P.kwargs) -> R:
        # If another Python thread has set the limit, restoring what was found here would make it permanent.
        is_limited = all(library.num_threads == 1 for library in _blas().lib_controllers)
        if is_limited or is_tracing() or jax.default_backend() != "cpu":
            return function(*args, **kwargs)
        with _blas().limit(limits=1):
            return jax.block_until_ready(function(*args, **kwargs))

    return limited
