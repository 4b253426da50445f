"""Factorisations against JAX's own, and the rule that keeps the CPU from hanging: no batch goes to LAPACK."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from ital_jax import Learner, _linalg, channels, gp, linear, loop, models

random = np.random.default_rng(0)
ROOTS, VALUES = random.normal(size=(3, 5, 5)), random.normal(size=(3, 5, 2))


def batched_calls(function, *arguments):
    text = jax.jit(function).trace(*arguments).lower(lowering_platforms=("cpu",)).as_text()
    calls = re.findall(r"@(lapack_\w+)\(.*? : \(tensor<((?:\d+x)*)", text)
    assert calls
    return [name for name, shape in calls if shape.count("x") > 2]


def test_values_and_gradients_are_those_of_jax(x64):
    def ours(root, values):
        factor = _linalg.cholesky(root @ root.T + jnp.eye(5))
        return (_linalg.solve_factored(factor, values) ** 2).sum() + jnp.log(factor.diagonal()).sum()

    def theirs(root, values):
        matrix = root @ root.T + jnp.eye(5)
        return (jnp.linalg.solve(matrix, values) ** 2).sum() + jnp.linalg.slogdet(matrix)[1] / 2

    found, expected = (jax.jit(jax.vmap(jax.value_and_grad(f, (0, 1))))(ROOTS, VALUES) for f in (ours, theirs))
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-9), found, expected)


def test_the_check_sees_a_batch():
    assert batched_calls(jnp.linalg.cholesky, ROOTS)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="accelerators keep their batches")
@pytest.mark.parametrize(
    "model, criterion, task",
    [
        ("gp", "dial", "classification"),
        ("gp", "ual", "regression"),
        ("manifold", "ual", "classification"),
        ("linear", "V", "regression"),
    ],
)
def test_seeds_under_vmap_send_no_batch_to_lapack(model, criterion, task):
    pool, answers = random.normal(size=(40, 3)).astype("f4"), np.arange(40) % 3
    answers = answers.astype("f4") if task == "regression" else answers

    def run(key):
        return loop.run(key, model, criterion, pool, pool[:5], answers, calls=4, task=task).rows

    assert not batched_calls(jax.vmap(run), jax.random.split(jax.random.key(0), 2))


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="accelerators keep their batches")
def test_gradients_and_designs_send_no_batch_to_lapack():
    def evidence(x):
        return gp.fit(gp.rbf(), x, np.arange(5) % 2).log_marginal

    assert not batched_calls(jax.vmap(jax.grad(evidence)), ROOTS)
    assert not batched_calls(jax.vmap(jax.grad(lambda x: channels.capacity(jax.nn.softmax(x))[1][0])), ROOTS)
    assert not batched_calls(lambda x: linear.design(x, 4, target=x), np.ones((2000, 3), "f4"))


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="accelerators have no LAPACK")
def test_a_fit_has_one_lapack_thread_and_gives_the_others_back():
    def threads():
        return {library["num_threads"] for library in threadpool_info() if "scipy.libs" in library["filepath"]}

    seen = []

    class Watched(models.LinearRegression):
        def fit(self, key, answers):
            seen.append(threads())
            return super().fit(key, answers)

    learner = Learner(VALUES.reshape(-1, 2), model=Watched())
    learner.tell(range(4), [0.1, 0.5, 0.2, 0.9])
    if not threads():
        pytest.skip("this SciPy brings no OpenBLAS")
    with threadpool_limits(2, "blas"):
        learner.ask()
        assert (seen, threads()) == ([{1}], {2})
