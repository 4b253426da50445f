"""Kernels, as pytrees whose leaves are the hyperparameters. A length scale is one number, or one for each feature."""

import functools
import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, PyTree

from ital_jax._eager import is_traced
from ital_jax._numerics import inverse_root, matmul
from ital_jax.gp._features import (
    Features,
    Points,
    basis_features,
    fourier_features,
    product_features,
    scaled_distances,
)

R = TypeVar("R")
Matrix = Float[Array, "a b"]
Diagonal = Float[Array, "points"]
LogScales = Float[Array, "hyperparameters"]
KernelLike: TypeAlias = "Kernel | Callable[[Array, Array], ArrayLike]"

_LENGTHSCALE_SPREAD, _VARIANCE_SPREAD = 0.5, 1.0  # the prior's standard deviations of the logarithms


class Kernel(ABC):
    """A covariance function. Kernels add and multiply, with each other, with numbers and with plain functions."""

    __array_ufunc__ = None  # NumPy's numbers then leave `number * kernel` to the kernel.

    @abstractmethod
    def __call__(self, a: Points, b: Points) -> Matrix:
        """The covariance of each row of `a` with each row of `b`."""

    @abstractmethod
    def diagonal(self, x: Points) -> Diagonal:
        """The variance at each row of `x`."""

    @abstractmethod
    def count_hyperparameters(self) -> int:
        """The length of the `z` that `rescaled` takes."""

    @abstractmethod
    def rescaled(self, z: LogScales) -> Self:
        """The kernel at `z`. A standard normal `z` gives the prior: log-normal scales, centred on this kernel's."""

    def features(self, key: PRNGKeyArray, x: Points, count: int, basis: Points) -> Features:
        """About `count` random features, whose products average to the kernel.

        A kernel with no known spectrum is exact only in the variances, and in the covariances with `basis`.
        """
        return basis_features(key, self(basis, basis), self(basis, x), self.diagonal(x), x, count)

    def has_spectrum(self) -> bool:
        """Whether `features` needs no basis."""
        return True

    def __add__(self, other: "KernelLike | ArrayLike") -> "Kernel":
        return Sum(self, _operand(other))

    def __radd__(self, other: "KernelLike | ArrayLike") -> "Kernel":
        return Sum(_operand(other), self)

    def __mul__(self, other: "KernelLike | ArrayLike") -> "Kernel":
        return Product(self, _operand(other))

    def __rmul__(self, other: "KernelLike | ArrayLike") -> "Kernel":
        return Product(_operand(other), self)


@dataclass(frozen=True)
class _Scaled(Kernel):
    """A kernel whose learnt hyperparameters are its length scale and its variance."""

    lengthscale: ArrayLike
    variance: ArrayLike

    def count_hyperparameters(self) -> int:
        return jnp.size(self.lengthscale) + 1

    def rescaled(self, z: LogScales) -> Self:
        stretch = jnp.exp(_LENGTHSCALE_SPREAD * z[1:]).reshape(jnp.shape(self.lengthscale))
        gain = jnp.exp(_VARIANCE_SPREAD * z[0])
        return replace(self, lengthscale=self.lengthscale * stretch, variance=self.variance * gain)

    def _lengthscales(self, x: Points) -> Float[Array, "features"]:
        if jnp.shape(self.lengthscale) not in ((), (1,), x.shape[1:]):
            raise ValueError(
                f"expected a length scale, or one for each of {x.shape[1]} features, got {jnp.shape(self.lengthscale)}"
            )
        return jnp.broadcast_to(jnp.asarray(self.lengthscale, x.dtype), x.shape[1:])


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Stationary(_Scaled):
    """The Matérn family. Infinite smoothness is the RBF kernel."""

    smoothness: float = field(metadata={"static": True})

    def __call__(self, a: Points, b: Points) -> Matrix:
        squared = scaled_distances(a, b, self._lengthscales(a))
        if self.smoothness == math.inf:
            return self.diagonal(a)[:, None] * jnp.exp(-squared / 2)
        # The root has no slope at 0. At the upper bound the kernel is 0 already, and the polynomial still finite.
        squared = 2 * self.smoothness * jnp.clip(squared, jnp.finfo(a.dtype).eps ** 3, 1e6)
        r = squared * inverse_root(squared)
        polynomial = {0.5: jnp.ones_like(r), 1.5: 1 + r, 2.5: 1 + r + r * r / 3}[self.smoothness]
        return self.diagonal(a)[:, None] * polynomial * jnp.exp(-r)

    def diagonal(self, x: Points) -> Diagonal:
        return jnp.full(len(x), self.variance, x.dtype)

    def features(self, key: PRNGKeyArray, x: Points, count: int, basis: Points) -> Features:
        waves = fourier_features(key, x / self._lengthscales(x), count, self.smoothness)
        return jnp.sqrt(self.diagonal(x))[:, None] * waves


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Linear(_Scaled):
    """The covariance of a random linear function."""

    bias: ArrayLike

    def __call__(self, a: Points, b: Points) -> Matrix:
        return matmul(self._columns(a), self._columns(b).T)

    def diagonal(self, x: Points) -> Diagonal:
        return (self._columns(x) ** 2).sum(1)

    def features(self, key: PRNGKeyArray, x: Points, count: int, basis: Points) -> Features:
        return self._columns(x)

    def _columns(self, x: Points) -> Features:
        columns = jnp.hstack([x / self._lengthscales(x), jnp.full((len(x), 1), self.bias, x.dtype)])
        return jnp.sqrt(jnp.asarray(self.variance, x.dtype)) * columns


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Constant(Kernel):
    """The number in `2.0 * kernel` or `kernel + 1.0`."""

    variance: ArrayLike

    def __call__(self, a: Points, b: Points) -> Matrix:
        return jnp.full((len(a), len(b)), self.variance, a.dtype)

    def diagonal(self, x: Points) -> Diagonal:
        return jnp.full(len(x), self.variance, x.dtype)

    def count_hyperparameters(self) -> int:
        return 1

    def rescaled(self, z: LogScales) -> Self:
        return replace(self, variance=self.variance * jnp.exp(_VARIANCE_SPREAD * z[0]))

    def features(self, key: PRNGKeyArray, x: Points, count: int, basis: Points) -> Features:
        return jnp.sqrt(self.diagonal(x))[:, None]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Pairwise(Kernel):
    """A user's function of two points, and the hyperparameters that follow them in its arguments."""

    function: Callable[..., ArrayLike] = field(metadata={"static": True})
    params: tuple[PyTree, ...]

    def __call__(self, a: Points, b: Points) -> Matrix:
        return jax.vmap(jax.vmap(self._pair, (None, 0)), (0, None))(a, b)

    def diagonal(self, x: Points) -> Diagonal:
        return jax.vmap(self._pair)(x, x)

    def _pair(self, a: Float[Array, "features"], b: Float[Array, "features"]) -> Float[Array, ""]:
        with jax.default_matmul_precision("highest"):
            value = jnp.asarray(self.function(a, b, *self.params), a.dtype)
        if value.size != 1:
            raise ValueError(f"a kernel must give one number for two points shaped {a.shape}, but gave {value.shape}")
        return value.reshape(())

    def count_hyperparameters(self) -> int:
        return sum(jnp.size(leaf) for leaf in jax.tree.leaves(self.params) if _is_learnt(leaf))

    def rescaled(self, z: LogScales) -> Self:
        leaves, structure = jax.tree.flatten(self.params)
        start = 0
        for i, leaf in enumerate(leaves):
            if _is_learnt(leaf):
                own = z[start : start + jnp.size(leaf)].reshape(jnp.shape(leaf))
                leaves[i], start = leaf * jnp.exp(_LENGTHSCALE_SPREAD * own), start + own.size
        return replace(self, params=jax.tree.unflatten(structure, leaves))

    def has_spectrum(self) -> bool:
        return False


@dataclass(frozen=True)
class _Combined(Kernel):
    """Two kernels, whose hyperparameters are the left one's and then the right one's."""

    left: Kernel
    right: Kernel

    def count_hyperparameters(self) -> int:
        return self.left.count_hyperparameters() + self.right.count_hyperparameters()

    def rescaled(self, z: LogScales) -> Self:
        split = self.left.count_hyperparameters()
        return replace(self, left=self.left.rescaled(z[:split]), right=self.right.rescaled(z[split:]))

    def has_spectrum(self) -> bool:
        return self.left.has_spectrum() and self.right.has_spectrum()

    def _both_features(self, key: PRNGKeyArray, x: Points, count: int, basis: Points) -> tuple[Features, Features]:
        left_key, right_key = jax.random.split(key)
        return self.left.features(left_key, x, count, basis), self.right.features(right_key, x, count, basis)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Sum(_Combined):
    """`left + right`."""

    def __call__(self, a: Points, b: Points) -> Matrix:
        return self.left(a, b) + self.right(a, b)

    def diagonal(self, x: Points) -> Diagonal:
        return self.left.diagonal(x) + self.right.diagonal(x)

    def features(self, key: PRNGKeyArray, x: Points, count: int, basis: Points) -> Features:
        return jnp.hstack(self._both_features(key, x, count, basis))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Product(_Combined):
    """`left * right`."""

    def __call__(self, a: Points, b: Points) -> Matrix:
        return self.left(a, b) * self.right(a, b)

    def diagonal(self, x: Points) -> Diagonal:
        return self.left.diagonal(x) * self.right.diagonal(x)

    def features(self, key: PRNGKeyArray, x: Points, count: int, basis: Points) -> Features:
        if not self.has_spectrum():
            return super().features(key, x, count, basis)
        factor_key, pairing_key = jax.random.split(key)
        return product_features(pairing_key, *self._both_features(factor_key, x, count, basis), count)


def rbf(lengthscale: ArrayLike = 1.0, variance: ArrayLike = 1.0) -> Kernel:
    """variance · exp(−|x − x'|² / (2 lengthscale²)).

    Args:
        lengthscale: One number, or one for each feature.
        variance: The prior variance of the function.

    Returns:
        The kernel.

    Examples:
        >>> round(float(rbf(2.0)(jnp.array([[0.0]]), jnp.array([[2.0]]))[0, 0]), 3)  # exp(−½)
        0.607
    """
    return matern(lengthscale, variance, math.inf)


def matern(lengthscale: ArrayLike = 1.0, variance: ArrayLike = 1.0, smoothness: float = 2.5) -> Kernel:
    """The Matérn kernel with ν = `smoothness`, which is 0.5, 1.5, 2.5 or infinite.

    Args:
        lengthscale: One number, or one for each feature.
        variance: The prior variance of the function.
        smoothness: ν. The functions are rougher the smaller it is.

    Returns:
        The kernel.

    Raises:
        ValueError: If `smoothness` is none of those four.
    """
    if smoothness not in (0.5, 1.5, 2.5, math.inf):
        raise ValueError(f"smoothness must be 0.5, 1.5, 2.5 or inf, not {smoothness}")
    return Stationary(_leaf(lengthscale), variance, smoothness)


def linear(lengthscale: ArrayLike = 1.0, variance: ArrayLike = 1.0, bias: ArrayLike = 0.0) -> Kernel:
    """variance · (x · x' / lengthscale² + bias²).

    Args:
        lengthscale: One number, or one for each feature.
        variance: The prior variance of each slope.
        bias: The constant feature, which gives an intercept.

    Returns:
        The kernel.
    """
    return Linear(_leaf(lengthscale), variance, bias)


def kernel(function: Callable[..., ArrayLike], *params: PyTree) -> Kernel:
    """The kernel `function(a, b, *params)`, where `a` and `b` are single points.

    Args:
        function: Written in JAX, and positive semi-definite. It returns one number.
        *params: The hyperparameters. Learning multiplies the floating-point ones by positive factors, and leaves
            integers as they are.

    Returns:
        The kernel.

    Raises:
        ValueError: `function` cannot be called.

    Examples:
        >>> periodic = kernel(lambda a, b, period: jnp.cos(2 * jnp.pi * (a - b).sum() / period), 4.0)
        >>> (2.0 * periodic + linear())(jnp.array([[1.0]]), jnp.array([[1.0], [3.0]])).tolist()
        [[3.0, 1.0]]
    """
    if not callable(function):
        raise ValueError(f"expected a kernel, such as gp.rbf(), or a function of two points, got {function!r}")
    return Pairwise(function, params)


def as_kernel(value: KernelLike) -> Kernel:
    """`value` if it is a kernel, and otherwise `kernel(value)`.

    Args:
        value: A kernel, or a function of two points.

    Returns:
        A kernel.

    Raises:
        ValueError: If it is neither.
    """
    return value if isinstance(value, Kernel) else kernel(value)


def takes_kernel(function: Callable[..., R]) -> Callable[..., R]:
    """Let `function`'s argument `kernel` be a plain function, which `jit` would refuse."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def converted(*args: Any, **kwargs: Any) -> R:
        given = signature.bind(*args, **kwargs)
        given.arguments["kernel"] = as_kernel(given.arguments["kernel"])
        return function(*given.args, **given.kwargs)

    return converted


def _operand(value: Any) -> Kernel:
    if callable(value):
        return as_kernel(value)
    is_number = isinstance(value, ArrayLike) and jnp.ndim(value) == 0  # type: ignore[arg-type]
    if not is_number or not (is_traced(value) or 0 <= np.asarray(value) < math.inf):
        raise ValueError(f"a kernel combines with a kernel, a function or a number of at least 0, not with {value!r}")
    return Constant(value)


def _is_learnt(leaf: ArrayLike) -> bool:
    return jnp.issubdtype(jnp.result_type(leaf), jnp.floating)


def _leaf(value: ArrayLike) -> ArrayLike:
    return jnp.asarray(value) if isinstance(value, list | tuple) else value
