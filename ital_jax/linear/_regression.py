"""The posterior of y = θ · x + noise, kept as a square root so that XᵀX is never formed."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, ScalarLike

from ital_jax._checks import check_shape
from ital_jax._compile import jit
from ital_jax._linalg import triangular_factor
from ital_jax._numerics import matmul, widen

Rows = Float[Array, "rows features"]
Root = Float[Array, "features features"]
Values = Float[Array, "rows"]


class Posterior(NamedTuple):
    """θ ~ N(mean, noise · Q), where Q = root rootᵀ."""

    mean: Float[Array, "features"]
    root: Root
    noise: Float[Array, ""]


def check_rows(rows: Rows, **others: Rows | None) -> None:
    """Refuse arrays that are not shaped [rows, features], all with the same features."""
    check_shape("the rows", rows, (None, None))
    for name, other in others.items():
        if other is not None:
            check_shape(name, other, (None, rows.shape[1]))


def covariance_root(x: Rows, ridge: ScalarLike) -> Root:
    """The triangular root of Q = (XᵀX + ridge · I)⁻¹.

    Args:
        x: The rows, shaped `[rows, features]`.
        ridge: What is added to the diagonal of XᵀX.

    Returns:
        A triangular matrix whose product with its transpose is Q.
    """
    return _inverse_factor(jnp.vstack([x, jnp.sqrt(ridge).astype(x.dtype) * jnp.eye(x.shape[1], dtype=x.dtype)]))


@jax.custom_jvp
def _inverse_factor(x: Rows) -> Root:
    """R⁻¹, where x = QR."""
    factor, identity = triangular_factor(x), jnp.eye(x.shape[1], dtype=x.dtype)

    def substitute(inverse: Root, i: Array) -> tuple[Root, None]:
        # LAPACK's solver wakes a pool of threads that then compete with XLA's, which costs far more than this loop.
        return inverse.at[i].set((identity[i] - matmul(factor[i], inverse)) / factor[i, i]), None

    return lax.scan(substitute, jnp.zeros_like(identity), jnp.arange(len(identity)), reverse=True)[0]


@_inverse_factor.defjvp
def _inverse_factor_jvp(primals: tuple[Rows], tangents: tuple[Rows]) -> tuple[Root, Root]:
    """QR's own derivative would call that solver, and would round its products on an accelerator."""
    root = _inverse_factor(*primals)
    change = matmul(matmul(primals[0], root).T, matmul(tangents[0], root))
    return root, -matmul(root, jnp.triu(change) + jnp.triu(change.T, 1))


def leverage(root: Root, x: Rows) -> Values:
    """h = xᵀQx."""
    return (matmul(x, root) ** 2).sum(1)


@jit()
def fit(x: Rows, y: Values, ridge: ScalarLike = 1e-3, noise: ScalarLike = 1.0) -> Posterior:
    """The posterior under the prior θ ~ N(0, noise / ridge · I). Rows of zeros change nothing, and so can pad `x`.

    Args:
        x: The rows, shaped `[rows, features]`.
        y: Their labels.
        ridge: What is added to the diagonal of XᵀX.
        noise: The variance of a label about the linear function.

    Returns:
        The posterior.

    Raises:
        ValueError: If the shapes do not match.

    Examples:
        >>> posterior = fit(jnp.array([[1.0], [2.0]]), jnp.array([3.0, 6.0]))
        >>> round(float(posterior.mean[0]), 2)
        3.0
    """
    check_rows(x)
    check_shape("y", y, (len(x),))
    x = widen(x)
    root = covariance_root(x, ridge)
    return Posterior(matmul(root, matmul(y.astype(x.dtype), matmul(x, root))), root, jnp.asarray(noise, x.dtype))


@jit()
def pnml_normalizer(posterior: Posterior, x: Rows) -> Values:
    """Γ = 1 + h (Theorem 9).

    Args:
        posterior: What `fit` returns.
        x: The rows, shaped `[rows, features]`.

    Returns:
        Γ at each row.
    """
    check_rows(posterior.root, x=x)
    return 1 + leverage(posterior.root, x)


@jit()
def predict(posterior: Posterior, x: Rows) -> tuple[Values, Values]:
    """The Bayes prediction's mean, and its variance σ²(1 + h).

    Args:
        posterior: What `fit` returns.
        x: The rows, shaped `[rows, features]`.

    Returns:
        Two arrays, with a value for each row.
    """
    variance = posterior.noise * pnml_normalizer(posterior, x)
    return matmul(x, posterior.mean), variance


@jit()
def pnml_predict(posterior: Posterior, x: Rows) -> tuple[Values, Values]:
    """The pNML prediction's mean, and its variance σ²(1 + h)² (B.32, corrected).

    Args:
        posterior: What `fit` returns.
        x: The rows, shaped `[rows, features]`.

    Returns:
        Two arrays, with a value for each row.
    """
    mean, variance = predict(posterior, x)
    return mean, variance * pnml_normalizer(posterior, x)
