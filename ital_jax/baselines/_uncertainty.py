"""Margin sampling, and a way to make any score's batches diverse."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, ScalarLike

from ital_jax._checks import check_shape
from ital_jax._compile import jit


@jit()
def margin(probs: Float[Array, "points classes"]) -> Float[Array, "points"]:
    """1 less the gap between each point's two highest probabilities (Scheffer and others 2001).

    Args:
        probs: The predicted probabilities.

    Returns:
        A score from 0 to 1 for each point.

    Raises:
        ValueError: If `probs` is not shaped `[points, classes]`.

    Examples:
        >>> margin(jnp.array([[0.5, 0.5], [1.0, 0.0]])).tolist()
        [1.0, 0.0]
    """
    check_shape("probs, as [points, classes],", probs, (None, None))

    def take_in(best: tuple[Array, Array], column: Array) -> tuple[tuple[Array, Array], None]:
        return (jnp.maximum(best[0], column), jnp.maximum(best[1], jnp.minimum(best[0], column))), None

    nothing = jnp.zeros_like(probs[:, 0])
    first, second = jax.lax.scan(take_in, (nothing, nothing), probs.T, unroll=16)[0]
    return 1 - (first - second)


@jit()
def power(key: PRNGKeyArray, scores: Float[Array, "*points"], coldness: ScalarLike = 1.0) -> Float[Array, "*points"]:
    """Noisy scores whose best `n` are a sample without replacement, in proportion to `scores ** coldness`.

    These are the stochastic batches of Kirsch and others 2023. Scores of 0 or less come last, in random order.

    Args:
        key: The source of randomness.
        scores: Each point's score.
        coldness: With 0 the sample is uniform, and as it grows the sample tends to the best rows.

    Returns:
        The noisy logarithms of the scores.
    """
    tiny = jnp.finfo(scores.dtype).tiny
    return coldness * jnp.log(jnp.maximum(scores, tiny)) + jax.random.gumbel(key, scores.shape, scores.dtype)
