"""IAL for the GP classifier (Algorithm 2): two-site EP on the joint posterior of a candidate and a target point."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from ital_jax._checks import check_count, check_name
from ital_jax._compile import jit
from ital_jax._numerics import reciprocal
from ital_jax._reductions import reduce_target
from ital_jax.gp._kernels import Points
from ital_jax.gp._posterior import Marginals, Posterior, Scores, map_pairs, marginals
from ital_jax.gp._probit import cdf, site

_NEWTON_STEPS = 12

Site = tuple[Array, Array]


@jit("reduction", "estimate", "sweeps")
def ial(
    posterior: Posterior,
    pool: Points,
    target: Points,
    *,
    reduction: str = "mean",
    estimate: str = "ep",
    sweeps: int = 3,
) -> Scores:
    """IAL (4.17): the normaliser now, minus the worse entry of `ial_normalizer`.

    The worst label often raises the normaliser, so scores can be negative: rank by them, and do not weight them.

    Args:
        posterior: What `fit` returns.
        pool: The candidates, shaped `[candidates, features]`.
        target: The points whose predictions matter.
        reduction: Over the target: "mean" (4.6), "mean_log" (4.7) or "max" (the slides).
        estimate: "ep" for Algorithm 2's mean, or "map" for the mode (4.18).
        sweeps: How many sweeps of two-site EP to make.

    Returns:
        One score for each candidate.

    Raises:
        ValueError: If the target is empty, or the features do not match.
    """
    table = ial_normalizer(posterior, pool, target, reduction=reduction, estimate=estimate, sweeps=sweeps)
    return normalizer_now(posterior, target, reduction, estimate) - table.max(1)


class _Latent(NamedTuple):
    """A latent value times its label's sign, so that its likelihood is Φ(f)."""

    mean: Array
    variance: Array


def _observe(this: _Latent, other: _Latent, covariance: Array, other_site: Site) -> _Latent:
    """`this`, once `other` has been multiplied by a Gaussian site."""
    precision, shift = other_site
    gain = covariance * reciprocal(1 + precision * other.variance)
    variance = jnp.maximum(this.variance - gain * covariance * precision, 0)
    return _Latent(this.mean + gain * (shift - precision * other.mean), variance)


def _mean(cavity: _Latent, own_site: Site) -> Array:
    return _observe(cavity, cavity, cavity.variance, own_site).mean


def _fit_target(x: _Latent, u: _Latent, covariance: Array, sweeps: int, estimate: str) -> Array:
    """f̂_u given both labels (lines 12 to 15): EP's mean, or the mode (4.18)."""

    def update(this: _Latent, other: _Latent, packed: Array) -> Array:
        return lax.complex(*site(*_observe(this, other, covariance, (packed.real, packed.imag)), 1))

    def half_sweep(step: Array, packed: Array) -> Array:
        # Unrolled, XLA would recompute earlier steps in each later one. A complex number is one output, not two.
        def choose(a: _Latent, b: _Latent) -> _Latent:
            return _Latent(*(jnp.where(step % 2 == 0, *both) for both in zip(a, b, strict=True)))

        return update(choose(u, x), choose(x, u), packed)

    first = jnp.broadcast_to(lax.complex(*site(*x, 1)), covariance.shape)
    packed = lax.fori_loop(0, 2 * sweeps - 2, half_sweep, first)
    site_x = packed.real, packed.imag
    site_u = site(*_observe(u, x, covariance, site_x), 1)

    def means(site_x: Site, site_u: Site) -> tuple[Array, Array]:
        return _mean(_observe(x, u, covariance, site_u), site_x), _mean(_observe(u, x, covariance, site_x), site_u)

    def newton(_: int, point: tuple[Array, Array]) -> tuple[Array, Array]:
        return means(*(site(f, jnp.zeros((), f.dtype), 1) for f in point))

    point = means(site_x, site_u)
    return (point if estimate == "ep" else lax.fori_loop(0, _NEWTON_STEPS, newton, point))[1]


def _normalizers(x: _Latent, u: Marginals, covariance: Array, sweeps: int, estimate: str) -> Array:
    """Γ = Σ_l Φ(l f̂_u) (4.21), shaped [targets, candidates]."""
    check_name("estimate", estimate, ("ep", "map"))
    check_count("sweeps", sweeps)

    def add(total: Array, sign: Array) -> tuple[Array, None]:
        signed = _Latent(sign * u.mean[:, None], u.variance[:, None])
        return total + cdf(_fit_target(x, signed, sign * covariance, sweeps, estimate)), None

    return lax.scan(add, jnp.zeros_like(covariance), jnp.array([-1, 1], covariance.dtype))[0]


@jit("reduction", "estimate", "sweeps")
def ial_normalizer(
    posterior: Posterior,
    pool: Points,
    target: Points,
    *,
    reduction: str = "mean",
    estimate: str = "ep",
    sweeps: int = 3,
) -> Float[Array, "candidates 2"]:
    """Algorithm 2's table S over K: the target's pNML normaliser if a candidate had the label 0 or 1.

    Args:
        posterior: What `fit` returns.
        pool: The candidates, shaped `[candidates, features]`.
        target: The points whose predictions matter.
        reduction: Over the target: "mean" (4.6), "mean_log" (4.7) or "max" (the slides).
        estimate: "ep" for Algorithm 2's mean, or "map" for the mode (4.18).
        sweeps: Of two-site EP. Three are within 1e-4 of convergence while the posterior variance is below about 10.

    Returns:
        A row for each candidate, and a column for each of its two labels.

    Raises:
        ValueError: If the target is empty, or the features do not match.
    """

    def block(x: Marginals, u: Marginals, covariance: Array) -> Array:
        def column(sign: Array) -> Array:
            candidate = _Latent(sign * x.mean, x.variance)
            return reduce_target(_normalizers(candidate, u, sign * covariance, sweeps, estimate), reduction)

        return lax.map(column, jnp.array([-1, 1], covariance.dtype)).T

    return map_pairs(block, posterior, pool, target)


def normalizer_now(
    posterior: Posterior, target: Points, reduction: str = "mean", estimate: str = "ep"
) -> Float[Array, ""]:
    """The target's normaliser with no new label, which is that of an independent candidate."""
    u = marginals(posterior, target)
    zero = jnp.zeros_like(u.mean[:, None])
    return reduce_target(_normalizers(_Latent(zero, zero), u, zero, 1, estimate), reduction)[0]
