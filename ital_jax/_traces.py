"""Traced functions on disk, so that a command which has run before need not trace them again.

JAX's own cache keeps compiled code, but finds it only by tracing, which is a third of a warm command's time. Here a
trace is found by the function's name, its arguments' types, and a digest of the package's source.
"""

import hashlib
import os
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax

from ital_jax._digest import code_digest
from ital_jax._storage import replacing


class TraceStore:
    """Calls functions through their stored traces.

    It is for a process in which only the package's own code runs, since the digest covers nothing else.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._loaded = folder, dict[str, tuple[Callable, Any]]()

    def call(self, function: Callable, compiled: Callable[[Callable], Callable], static: dict, traced: dict) -> Any:
        """`function(**static, **traced)`, where `compiled` is the `jax.jit` to use."""
        leaves, tree = jax.tree.flatten(traced)
        name = repr(
            (_name(function), {key: _name(value) for key, value in static.items()}, tree, [*map(jax.typeof, leaves)])
        )
        if name not in self._loaded:
            trace, results = self._stored(
                name, lambda *leaves: function(**static, **jax.tree.unflatten(tree, leaves)), leaves
            )
            self._loaded[name] = compiled(trace.call), results
        run, results = self._loaded[name]
        return results.unflatten(run(*leaves))

    def _stored(self, name: str, function: Callable, leaves: list) -> tuple[jax.export.Exported, Any]:
        """The trace of `function` on flat arguments and results, and the structure of those results."""
        context = jax.__version__, jax.default_backend(), jax.dtypes.canonicalize_dtype(float), code_digest()
        path = self._folder / f"{hashlib.sha256(repr((name, context)).encode()).hexdigest()}-trace"
        with suppress(OSError, zlib.error):  # A damaged entry fails zlib's checksum.
            trace, results = pickle.loads(zlib.decompress(path.read_bytes()))
            return jax.export.deserialize(trace), results
        found = []

        def flat(*leaves: Any) -> list:
            values, results = jax.tree.flatten(function(*leaves))
            found.append(results)
            return values

        trace = jax.export.export(jax.jit(flat))(*leaves).serialize()
        with suppress(OSError, ValueError):
            os.makedirs(self._folder, 0o700, exist_ok=True)
            with replacing(path) as partial:
                partial.write_bytes(zlib.compress(pickle.dumps((trace, found[0]))))
        return jax.export.deserialize(trace), found[0]  # As it will be read, so that JAX's cache knows it next time.


def _name(value: Any) -> Any:
    return (value.__module__, value.__qualname__) if callable(value) else value
