"""How the package's functions are compiled and differentiated."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
from jax.extend.core import get_opaque_trace_state

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R")

with jax.ensure_compile_time_eval():
    _UNTRACED = get_opaque_trace_state()


def jit(*static: str) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """`jax.jit` with these static arguments, on the CPU's widest vectors.

    XLA stops at 256 bits unless told otherwise, which halves the speed of the element-wise kernels on AVX-512. Only an
    outermost `jit` may carry the option, so a call from inside another transformation goes without.
    """

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        compiled = functools.partial(jax.jit, function, static_argnames=static)
        plain, wide = compiled(), compiled(compiler_options={"xla_cpu_prefer_vector_width": 512})

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> R:
            outermost = get_opaque_trace_state() == _UNTRACED
            return (wide if outermost and jax.default_backend() == "cpu" else plain)(*args, **kwargs)

        return call

    return decorate


def differentiate_as(plain: F, fast: F) -> F:
    """Evaluate by `fast` and differentiate by `plain`, two forms of one function that close over no traced value."""
    function = jax.custom_jvp(fast)
    function.defjvp(lambda primals, tangents: (function(*primals), jax.jvp(plain, primals, tangents)[1]))
    return cast(F, function)
