"""How the package's functions are compiled and differentiated."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
from jax.extend.core import get_opaque_trace_state

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R")

with jax.core.eval_context():  # This module may be first imported from inside a user's `jit`.
    _UNTRACED = get_opaque_trace_state()


def is_tracing() -> bool:
    """Whether the caller runs inside a JAX transformation, such as `jit`, `vmap`, `grad` or `shard_map`."""
    return get_opaque_trace_state() != _UNTRACED


def jit(*static: str) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """`jax.jit` with these static arguments, on the CPU's widest vectors.

    XLA stops at 256 bits unless told otherwise, which halves the speed of the element-wise kernels on AVX-512. Only an
    outermost `jit` may carry the option, so a call from inside another transformation goes without. The result
    has `lower`, `trace` and `eval_shape`, as that of `jax.jit` does.
    """

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        compiled = functools.partial(jax.jit, function, static_argnames=static)
        plain, wide = compiled(), compiled(compiler_options={"xla_cpu_prefer_vector_width": 512})

        def method(name: str) -> Callable[..., Any]:
            def forward(*args: Any, **kwargs: Any) -> Any:
                chosen = wide if not is_tracing() and jax.default_backend() == "cpu" else plain
                return getattr(chosen, name)(*args, **kwargs)

            return forward

        call = functools.wraps(function)(method("__call__"))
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
