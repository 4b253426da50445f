"""The first ten minutes on a GPU: `python -m experiments.speed.accelerator`. It needs PyTorch and the `test` extra.

It runs the pure tests, compares every pure function with its result on the CPU, sweeps the block size, and races
PyTorch on the same card. Nothing is downloaded. With no GPU it rehearses: the sizes are small, and the forms of the
functions that an accelerator would run are compared with the CPU's own.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import torch
from scipy.special import log_softmax

from experiments.common import machine, publish, race, timings
from experiments.speed import catalogue, network_round, peers, peers_gp
from experiments.speed.grid_common import close
from ital_jax import features, gp, loop, models, scores

REHEARSAL = jax.default_backend() == "cpu"
CANDIDATES, SEEDS = (500, 4) if REHEARSAL else (50_000, 256)
PURE_TESTS = "trees channels" if REHEARSAL else "scores select batches gp_posterior gp_regression linear nets manifold"
# Rounding sends their random walks or their greedy choices another way, or a layer may round its products.
MAY_DIFFER = ("gp.bayes.nuts", "gp.bayes.svi", "gp.bayes.gaussian", "trees.fit", "separators.play", "nets.")
random = np.random.default_rng(0)


def results(names=None):
    """Every result of every function in the catalogue, as one vector for each."""
    found = {}
    for name, call in catalogue.calls(211).items():
        if not names or name.startswith(tuple(names)):
            leaves = jax.tree.leaves(jax.jit(call.func)(*call.args))
            found[name] = np.concatenate(
                [np.nan_to_num(np.float64(leaf), posinf=0, neginf=0).ravel() for leaf in leaves]
            )
    return found


def differences(ours, on_cpu):
    """The functions whose results differ from the CPU's by more than 0.1% of their size."""
    errors = {name: np.linalg.norm(ours[name] - on_cpu[name]) / (np.linalg.norm(on_cpu[name]) or 1) for name in ours}
    print(f"{len(errors)} functions; the median relative difference is {np.median(list(errors.values())):.1g}.")
    return {name: f"{error:.1g}" for name, error in errors.items() if error > 1e-3}


def check(names):
    """The tests and the CPU's results are computed in other processes meanwhile. Returns what went wrong."""
    tests = [f"tests/test_{name}.py" for name in PURE_TESTS.split()]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cpu.npz"
        code = f"import numpy, {__spec__.name} as here; numpy.savez({str(path)!r}, **here.results({names!r}))"
        with (
            subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"JAX_PLATFORMS": "cpu"}),
            subprocess.Popen([sys.executable, "-m", "pytest", "-q", "--session-timeout=300", *tests]) as pytest,
            mock.patch("jax.default_backend", lambda: "gpu") if REHEARSAL else nullcontext(),
        ):
            ours = results(names)
        differing = differences(ours, dict(np.load(path)))
    print("Differ:", differing)
    return [name for name in differing if not name.startswith(MAY_DIFFER)] + ["the tests"] * bool(pytest.returncode)


def criteria():
    """Each criterion's name, our call, and PyTorch's call for a given block size."""
    pool, target = (log_softmax(2 * random.standard_normal((100, n, 10), np.float32), -1) for n in (CANDIDATES, 100))
    ours, theirs = jax.device_put((pool, target)), (peers.tensor(pool), peers.tensor(target))
    yield "dial", partial(scores.dial, *ours), lambda rows: peers.dial(*theirs, max(rows // 32, 1))
    yield "epig", partial(scores.epig, *ours), partial(peers.epig, *theirs)
    x, pool, target = (random.standard_normal((n, 7), np.float32) for n in (50, 4 * CANDIDATES, 100))
    posterior, points = gp.fit(gp.rbf(3.0, 5.0), x, x[:, 0] > 0), jax.device_put((pool, target))
    rest = peers.tensor(pool), peers_gp.Posterior(posterior), peers.tensor(target)
    yield "gp.ual", partial(gp.ual, posterior, *points), partial(peers_gp.ual, *rest)
    yield "gp.ial", partial(gp.ial_normalizer, posterior, *points), partial(peers_gp.ial_normalizer, *rest)


def block_sweep(works):
    for scale in (1, 8) if REHEARSAL else (8, 32, 128, 512):
        jax.clear_caches()
        with mock.patch.dict(os.environ, ITAL_BLOCK_SCALE=str(scale)):
            times = {name: f"{1e3 * np.median(timings(ours, 2, 0.2)[1:]):.3g} ms" for name, ours, _ in works}
        yield {"ITAL_BLOCK_SCALE": scale} | times
    jax.clear_caches()


def torch_runs(pool, target, initial, calls):
    """UAL under GP regression with an RBF kernel, for all seeds at once. As in ours, each round fits afresh."""

    def kernel(a, b):
        return torch.cdist(a, b.expand(len(a), -1, -1) if a.ndim > b.ndim else b).square_().div_(-2).exp_()

    rows, prior, both = initial, kernel(pool, target), torch.cat([pool, target])
    while rows.shape[1] < calls:
        x = pool[rows]
        factor = torch.linalg.cholesky(kernel(x, x) + 0.1 * torch.eye(rows.shape[1]))
        a, b = torch.linalg.solve_triangular(factor, kernel(x, both), upper=False).split(len(pool), 2)
        correlations = (prior - a.mT @ b).square_() / (1.1 - a.square().sum(1))[..., None]
        gains = -correlations.div_(b.square().sum(1)[:, None] - 1.1).log1p_().mean(2)
        rows = torch.cat([rows, gains.scatter_(1, rows, -torch.inf).argmax(1, keepdim=True)], 1)
    return rows


def seeds_race():
    pool, target = random.standard_normal((2000, 7), np.float32), random.standard_normal((100, 7), np.float32) + 1
    initial, keys = np.arange(3 * SEEDS).reshape(SEEDS, 3), jax.random.split(jax.random.key(0), SEEDS)
    model, scale = models.GaussianProcess(gp.rbf(1.0, 1.0), learn=False, avoids_junk=False), features.project(pool)
    ours = partial(loop.run_seeds, keys, model, "ual", pool, target, pool[:, 0], 50, initial=initial)
    theirs = partial(torch_runs, *map(peers.tensor, (scale(pool), scale(target), initial)), 50)
    np.testing.assert_array_less(0.7, np.mean(ours().rows[:, 3:8] == theirs().cpu().numpy()[:, 3:8]))
    return race(f"`loop.run`, {SEEDS} seeds of 50 calls", lambda: ours().rows, "PyTorch", theirs, repeats=1)


def main(names):
    start, faults, works, rows = time.perf_counter(), check(names), list(criteria()), []
    publish("accelerator_blocks", list(block_sweep(works)))
    for name, ours, theirs in works:
        sizes = (128, 1024) if REHEARSAL else (8192, 65_536)
        close(ours(), theirs(sizes[0]))
        rows.append(race(f"`{name}`", ours, "PyTorch", *(partial(theirs, size) for size in sizes), repeats=1))
    publish("accelerator", [*rows, seeds_race(), *network_round.races()], machine())
    print(f"It took {time.perf_counter() - start:.0f} s.")
    return f"Wrong on this device: {', '.join(faults)}" if faults else 0


if __name__ == "__main__":
    if not REHEARSAL and peers.DEVICE != "cuda":
        sys.exit("PyTorch does not see the card, so the race would be unfair. Install its build for CUDA.")
    sys.exit(main(sys.argv[1:]))
