"""The greedy V design beside NumPy, and what `learn_halfspace` adds to an oracle call."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from common import machine, publish, race, timings

from ital_jax import linear, separators


def numpy_design(pool, n, target, dtype, ridge=1e-3):
    """Rank-one updates with one pass over the pool for each pick. In float32 it whitens afresh once, for precision."""
    x, u = np.ascontiguousarray(pool.T, dtype), np.float64(target)
    moment, picks = u.T @ u / len(u), []
    for stop in (len(x), n) if dtype == np.float32 else (n,):
        chosen = np.float64(pool[picks])
        root = np.linalg.cholesky(np.linalg.inv(chosen.T @ chosen + ridge * np.eye(len(x))))
        z, weight, q = root.T.astype(dtype) @ x, root.T @ moment @ root, np.eye(len(x))
        h, top = 1 + np.einsum("dn,dn->n", z, z), np.einsum("dn,dn->n", weight.astype(dtype) @ z, z)
        while len(picks) < stop:
            top[picks] = -np.inf
            picks.append(np.argmax(top / h))
            direction = q @ z[:, picks[-1]]
            direction /= np.sqrt(1 + direction @ z[:, picks[-1]])
            a, b = np.array([direction, 2 * q @ weight @ direction], dtype) @ z
            h -= a * a
            top += a * (a * dtype(direction @ weight @ direction) - b)
            q -= np.outer(direction, direction)
    return np.array(picks)


def overhead(dim, transition):
    normal, budget = np.random.default_rng(0).normal(size=dim), 20 * dim
    cold, *warm = timings(partial(separators.learn_halfspace, lambda x: int(normal @ x > 0), dim, budget, transition))
    case = f"d = {dim}" + ("" if transition else " with the channel unknown")
    return f"{1e6 * np.median(warm) / budget:.0f} µs at {case} (first run {cold:.1f} s)"


if __name__ == "__main__":
    pool, target = (np.random.default_rng(n).normal(size=(n, 50)).astype(np.float32) for n in (100_000, 100))
    ours = partial(linear.design, jnp.asarray(pool), 100, "V", target, sweeps=0)
    forms = [partial(numpy_design, pool, 100, target, dtype) for dtype in (np.float32, np.float64)]
    row = race("greedy `linear.design`, 100 of 100,000 × 50", ours, "NumPy, rank-one updates", *forms)
    np.testing.assert_allclose(
        *(linear.objective(pool[np.asarray(f())], "V", target) for f in (ours, forms[1])), rtol=0.02
    )
    channel = [[0.999, 0.001], [0.0001, 0.9999]]
    costs = "; ".join(overhead(*case) for case in ((200, channel), (200, None), (500, channel)))
    publish("speed_linear", [row], f"`learn_halfspace` adds to each oracle call: {costs}. {machine()}")
