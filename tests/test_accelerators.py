"""Every public pure function lowers for CUDA and TPU. That needs no such device."""

import inspect
import re

import jax
import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose
from oracles import samples

from experiments.speed import catalogue
from ital_jax import baselines, channels, gp, linear, nets, scores, select, separators

CALLS = catalogue.calls(2100, made=jax.eval_shape)
# These build a kernel or a module, drive a Python oracle, check values, or are parts of the functions that are lowered.
NOT_LOWERED = {
    *("gp.kernel", "gp.as_kernel", "nets.mode"),
    *("gp.rbf", "gp.matern", "gp.linear", "nets.mnist_cnn", "nets.emnist_cnn", "separators.learn_halfspace"),
    *("channels.check_transition", "gp.bayes.model", "gp.one_vs_rest.normalize"),
    *("select.greedy", "select.copies_last", "select.row_hashes", "gp.manifold.prior_relevance"),
    *(
        f"gp.manifold.{name}"
        for name in ["covariance", "geometry_covariance", "inverse_root", "relevance_before", "warp", "unwarp"]
    ),
}


@pytest.fixture(scope="module", autouse=True)
def blocks_of_an_accelerator():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax, "default_backend", lambda: "gpu")
        jax.clear_caches()
        yield
    jax.clear_caches()


def lowered(call, x64=False):
    arguments = jax.tree.map(lambda leaf: np.float32(leaf) if isinstance(leaf, float) else leaf, call.args)
    with jax.enable_x64(x64):
        return jax.export.export(jax.jit(call.func), platforms=("cuda", "tpu"))(*arguments).mlir_module()


def test_the_catalogue_is_complete():
    public = set()
    gaussian_processes = gp, gp.one_vs_rest, gp.bayes, gp.manifold, gp.regression
    for module in (scores, select, baselines, nets, *gaussian_processes, linear, channels, separators):
        for name, value in inspect.getmembers(module, inspect.isfunction):
            if value.__module__.startswith(module.__name__) and not name.startswith("_"):
                public.add(f"{module.__name__.removeprefix('ital_jax.')}.{name}")
    assert public - set(CALLS) == NOT_LOWERED


@pytest.mark.parametrize("name", CALLS)
def test_no_callback_no_float64_and_full_precision(name):
    check(lowered(CALLS[name]), precise=not name.startswith("nets."))  # A network's layers may round, as anywhere.


def check(text, precise=True):
    assert not re.search(r"custom_call @\w*callback|stablehlo\.(send|recv|outfeed|infeed)", text)
    assert not re.search(r"[<x]f64>", text)
    if precise:
        assert [line for line in re.findall(r"stablehlo\.dot_general.*", text) if "HIGHEST" not in line] == []


@pytest.mark.parametrize(
    "name", [name for name in CALLS if not name.startswith(("nets.", "gp.bayes.nuts", "gp.bayes.svi"))]
)
def test_float32_stays_float32_when_64_bits_are_on(name):
    """Flax and NumPyro draw their random numbers in the default dtype, and so are left out."""
    assert not re.search(r"xf64>", lowered(CALLS[name], x64=True))


@pytest.mark.parametrize("name", ["scores.epig", "scores.dial", "scores.soft_dial", "gp.ual", "gp.ial"])
def test_gradients_lower_too(name):
    call = CALLS[name]
    gradient = jax.grad(lambda *arguments: call.func(*arguments).sum(), 1)
    check(lowered(jax.tree_util.Partial(gradient, *call.args)))


def test_an_accelerators_blocks_give_the_same_scores():
    pool, target = samples(0, 6, 700, 10), samples(1, 6, 120, 10)
    exact = oracles.dial(pool, target)
    assert_allclose(scores.dial(pool, target), exact, atol=1e-4)
    assert_allclose(exact[select.top_dial(pool, target, 5)], np.sort(exact)[:-6:-1], atol=1e-4)
    assert_allclose(scores.epig(pool, target), oracles.epig(pool, target), atol=2e-6)
