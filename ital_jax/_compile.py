"""How the package's functions are compiled and differentiated."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
from jax.extend.core import get_opaque_trace_state

from ital_jax._storage import cache_folder, keeps_work
from ital_jax._traces import TraceStore

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R")

_WIDE = {"xla_cpu_prefer_vector_width": 512}
_store = TraceStore(cache_folder() / "compiled") if keeps_work() else None

with jax.core.eval_context():  # This module may be first imported from inside a user's `jit`.
    _UNTRACED = get_opaque_trace_state()


def is_tracing() -> bool:
    """Whether the caller runs inside a JAX transformation, such as `jit`, `vmap`, `grad` or `shard_map`."""
    return get_opaque_trace_state() != _UNTRACED


def jit(*static: str, stored: bool = False) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """`jax.jit` with these static arguments, on the CPU's widest vectors.

    XLA stops at 256 bits unless told otherwise, which halves the speed of the element-wise kernels on AVX-512. Only an
    outermost `jit` may carry the option, so a call from inside another transformation goes without. The result
    has `lower`, `trace` and `eval_shape`, as that of `jax.jit` does.

    With `stored`, the commands keep its traces on disk. Its static arguments must then be plain values, or functions
    and classes of the package's modules.
    """

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        compiled = functools.partial(jax.jit, function, static_argnames=static)
        plain, wide = compiled(), compiled(compiler_options=_WIDE)

        def method(name: str) -> Callable[..., Any]:
            def forward(*args: Any, **kwargs: Any) -> Any:
                chosen = wide if not is_tracing() and jax.default_backend() == "cpu" else plain
                return getattr(chosen, name)(*args, **kwargs)

            return forward

        direct, signature = method("__call__"), inspect.signature(function)

        def through_store(*args: Any, **kwargs: Any) -> Any:
            if _store is None or is_tracing() or jax.default_backend() != "cpu" or jax.device_count() > 1:
                return direct(*args, **kwargs)
            traced = signature.bind(*args, **kwargs).arguments
            fixed = {name: traced.pop(name) for name in static if name in traced}
            return _store.call(function, functools.partial(jax.jit, compiler_options=_WIDE), fixed, traced)

        call = functools.wraps(function)(through_store if stored else direct)
        vars(call).update({name: method(name) for name in ("lower", "trace", "eval_shape")})
        return call

    return decorate


def differentiate_as(plain: F, fast: F) -> F:
    """Evaluate by `fast` and differentiate by `plain`, two forms of one function that close over no traced value."""
    function = jax.custom_jvp(fast)
    function.defjvp(lambda primals, tangents: (function(*primals), jax.jvp(plain, primals, tangents)[1]))
    return cast(F, function)


def on_cpu(fast: F, plain: F) -> F:
    """Choose between two forms of one function: `plain` defines it, and `fast` is quicker on the CPU.

    Both are right on every platform, so the default backend decides, and only one of them is traced.
    """
    return fast if jax.default_backend() == "cpu" else plain
