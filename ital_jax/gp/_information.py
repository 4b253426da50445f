"""BALD and maximum uncertainty for the GP classifier, in nats."""

import math

import jax.numpy as jnp
import numpy as np

from ital_jax._compile import jit
from ital_jax._numerics import matmul
from ital_jax.gp._kernels import Points
from ital_jax.gp._posterior import Marginals, Posterior, Scores, map_points
from ital_jax.gp._probit import binary_entropy

_WIDTH = math.pi * math.log(2) / 2  # C² of (2.38)


@jit()
def bald(posterior: Posterior, pool: Points) -> Scores:
    """BALD (2.39): H[E Φ(f)] − E H[Φ(f)], with its approximation corrected by quadrature.

    Args:
        posterior: What `fit` returns.
        pool: The candidates, shaped `[candidates, features]`.

    Returns:
        One score for each candidate, in nats.

    Raises:
        ValueError: If the points do not have the features of the labelled ones.

    Examples:
        A point far from the labels says more about the function than a labelled one does:

        >>> import jax.numpy as jnp
        >>> from ital_jax import gp
        >>> posterior = gp.fit(gp.rbf(), jnp.array([[-1.0], [1.0]]), jnp.array([0, 1]))
        >>> int(gp.bald(posterior, jnp.array([[1.0], [5.0]])).argmax())
        1
    """
    return map_points(lambda at: jnp.maximum(binary_entropy(at.z) - _expected_entropy(at), 0), posterior, pool)


@jit()
def entropy(posterior: Posterior, pool: Points) -> Scores:
    """Maximum uncertainty (2.36): the entropy of the predicted label.

    Args:
        posterior: What `fit` returns.
        pool: The candidates, shaped `[candidates, features]`.

    Returns:
        One score for each candidate, in nats.

    Raises:
        ValueError: If the points do not have the features of the labelled ones.
    """
    return map_points(lambda at: binary_entropy(at.z), posterior, pool)


def _expected_entropy(at: Marginals) -> Scores:
    """E H[Φ(f)] (2.37). The Gaussian shape of (2.38) is integrated exactly, and what it misses by Gauss-Hermite."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(24 if at.mean.dtype == jnp.float64 else 12)
    shrink = _WIDTH / (at.variance + _WIDTH)
    deviation = jnp.sqrt(jnp.maximum(shrink * at.variance, 1e-20))
    f = shrink * at.mean + deviation * jnp.asarray(nodes, shrink.dtype)[:, None]
    shape = jnp.exp(jnp.minimum((f * f - shrink * at.mean**2) / (2 * _WIDTH), 60))
    return jnp.sqrt(shrink) * matmul(jnp.asarray(weights / weights.sum(), f.dtype), binary_entropy(f) * shape)
