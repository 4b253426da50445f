"""How the package's functions are compiled and differentiated."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
from jax.extend.core import get_opaque_trace_state
from jaxtyping import Array, ArrayLike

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
    function.defjvp(lambda primals, tangents: jax.jvp(plain, primals, tangents))
    return cast(F, function)


def matmul(a: ArrayLike, b: ArrayLike) -> Array:
    """A matrix product in full precision, where accelerators would round the factors to TF32 or bfloat16."""
    return jnp.matmul(a, b, precision="highest")


def widen(x: ArrayLike) -> Array:
    """`x` in float32 at least."""
    x = jnp.asarray(x)
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))
