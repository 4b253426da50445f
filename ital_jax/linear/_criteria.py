"""The design criteria, and how much one more row improves each."""

import jax.numpy as jnp
from jaxtyping import Array, Float, ScalarLike

from ital_jax._blocks import block_values, map_blocks
from ital_jax._checks import check_name
from ital_jax._compile import jit
from ital_jax._numerics import matmul, widen
from ital_jax.linear._regression import Root, Rows, Values, check_rows, covariance_root, leverage

CRITERIA = ("A", "D", "V", "G", "UAL")

_POOL_AS_TARGET = 2048  # G and UAL cost pool × target, so a larger pool stands in as the target by this many rows


def value(criterion: str, root: Root, target: Rows) -> Float[Array, ""]:
    """The objective, given Q = root rootᵀ: log det Q, or a reduction of h = uᵀQu over `target_rows`."""
    if criterion == "D":
        return 2 * jnp.log(abs(root.diagonal())).sum()
    h = leverage(root, target)
    return h.max() if criterion == "G" else jnp.log1p(h).mean() if criterion == "UAL" else h.sum()


def target_rows(criterion: str, pool: Rows, target: Rows | None) -> Rows:
    """The rows whose h the criterion reads. A and V read its sum."""
    check_name("criterion", criterion, CRITERIA)
    check_rows(pool, target=target)
    if target is not None and not len(target):
        raise ValueError("the target needs at least one row")
    if criterion in ("A", "D"):
        return jnp.eye(pool.shape[1], dtype=pool.dtype)
    rows = pool if target is None else target.astype(pool.dtype)
    if criterion != "V":
        return rows[:: -(-len(rows) // _POOL_AS_TARGET)] if target is None else rows
    return rows / len(rows) ** 0.5


def falls(criterion: str, z: Rows, target: Rows) -> Values:
    """The fall in the objective from adding each row, in coordinates in which Q = I."""
    if criterion == "D":
        return jnp.log1p((z * z).sum(1))

    def block(z: Rows, target: Rows) -> Values:
        shrink = 1 / (1 + (z * z).sum(1, keepdims=True))
        explained, h = matmul(z, target.T) ** 2 * shrink, (target * target).sum(1)  # Sherman-Morrison
        if criterion in ("A", "V"):
            return explained.sum(1)
        # Cauchy-Schwarz bounds what rounding could make negative. The gradient of a maximum looks for the entry that
        # equals it, which fails if XLA computes the entries again with other rounding, so these choose by comparing.
        left = jnp.where(h - explained > h * shrink, h - explained, h * shrink)
        if criterion == "G":
            return h[h.argmax()] - jnp.take_along_axis(left, left.argmax(1)[:, None], 1)[:, 0]
        return jnp.log1p(explained / (1 + left)).mean(1)

    return map_blocks(block, z, target, size=max(block_values(2**19) // len(target), 16))


@jit("criterion")
def objective(
    rows: Rows, criterion: str = "V", target: Rows | None = None, ridge: ScalarLike = 1e-3
) -> Float[Array, ""]:
    """What `criterion` minimises once `rows` are labelled (section 2.3). It is differentiable in them.

    Args:
        rows: The design, shaped `[rows, features]`.
        criterion: "A", "D", "V", "G" or "UAL".
        target: The rows whose predictions matter. A and D do not read it.
        ridge: What is added to the diagonal of XᵀX.

    Returns:
        One number, of which lower is better.

    Raises:
        ValueError: If the criterion is unknown, or needs a target and has none.
    """
    if target is None and criterion not in ("A", "D"):
        raise ValueError(f"the objective of {criterion!r} needs a target")
    rows = widen(rows)
    target = target_rows(criterion, rows, target)
    return value(criterion, covariance_root(rows, ridge), target)


@jit("criterion")
def score(
    pool: Rows,
    criterion: str = "V",
    target: Rows | None = None,
    ridge: ScalarLike = 1e-3,
    *,
    labelled: Rows | None = None,
) -> Values:
    """The fall in `objective` from labelling each row of the pool next. With no target, the pool is the target.

    Args:
        pool: The candidates, shaped `[rows, features]`.
        criterion: "A", "D", "V", "G" or "UAL".
        target: The rows whose predictions matter. A and D do not read it.
        ridge: What is added to the diagonal of XᵀX.
        labelled: The rows that have a label already.

    Returns:
        One score for each row.

    Raises:
        ValueError: If the criterion is unknown, or the shapes do not match.
    """
    check_rows(pool, labelled=labelled)
    pool = widen(pool)
    root = covariance_root(pool[:0] if labelled is None else labelled.astype(pool.dtype), ridge)
    return falls(criterion, matmul(pool, root), matmul(target_rows(criterion, pool, target), root))
