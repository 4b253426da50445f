import chex
import jax
import jax.numpy as jnp
import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import samples
from scipy.special import log_softmax

from ital_jax import scores

CRITERIA = {
    "entropy": lambda pool, target: scores.entropy(pool),
    "bald": lambda pool, target: scores.bald(pool),
    "epig": scores.epig,
    "dial": scores.dial,
    "soft_dial": lambda pool, target: scores.soft_dial(pool, target, 3.0),
    "sharp_soft_dial": lambda pool, target: scores.soft_dial(pool, target, 60.0),
}
each_criterion = pytest.mark.parametrize("criterion", CRITERIA.values(), ids=CRITERIA)


@pytest.fixture(scope="module", autouse=True, params=["cpu", "gpu"])
def forms(request):
    """Every test runs on the CPU's forms, and again on the definitions, which are what an accelerator runs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax, "default_backend", lambda: request.param)
        jax.clear_caches()
        yield request.param
    jax.clear_caches()


def test_only_an_accelerator_runs_dial_by_argmax(forms):
    program = jax.make_jaxpr(scores.dial_regret)(samples(0, 3, 5, 2), samples(1, 3, 4, 2))
    assert ("argmax" in str(program)) == (forms == "gpu")


def test_weights_count_as_repeated_samples():
    pool, target, counts = samples(0, 3, 7, 4), samples(1, 3, 5, 4), np.array([1, 5, 2])
    many, many_targets = np.repeat(pool, counts, 0), np.repeat(target, counts, 0)
    assert_allclose(scores.entropy(pool, log_weights=np.log(counts)), oracles.entropy(many), atol=1e-5)
    assert_allclose(scores.bald(pool, log_weights=np.log(counts)), oracles.bald(many), atol=1e-5)
    assert_allclose(scores.epig(pool, target, log_weights=np.log(counts)), oracles.epig(many, many_targets), atol=1e-6)
    with pytest.raises(ValueError, match=r"log_weights.*shaped \[3\], not \[2\]"):
        scores.bald(pool, log_weights=np.zeros(2))


def test_a_new_sharpness_is_not_traced_again():
    chex.clear_trace_counter()
    soft_dial = jax.jit(chex.assert_max_traces(lambda *arguments: scores.soft_dial(*arguments), 1))
    pool, target = samples(0, 3, 5, 2), samples(1, 3, 4, 2)
    for beta in (0.5, 4.0):
        assert_allclose(soft_dial(pool, target, beta), oracles.soft_dial(pool, target, beta), atol=1e-5)


@pytest.mark.parametrize(
    ("m", "n", "k", "c", "zeros"),
    [
        (1, 1, 1, 2, 0),
        (3, 7, 5, 2, 0.5),
        (20, 431, 13, 10, 0.3),
        (1000, 9, 4, 3, 0),
        (131, 5, 3, 4, 0.6),
        (3, 2, 3, 1000, 0),
    ],
)
def test_scores_equal_their_definitions(m, n, k, c, zeros):
    pool, target = samples(0, m, n, c, zeros=zeros), samples(1, m, k, c, zeros=zeros)
    assert_allclose(scores.entropy(pool), oracles.entropy(pool), atol=1e-5)
    assert_allclose(scores.bald(pool), oracles.bald(pool), atol=1e-5)
    assert_allclose(scores.epig(pool, target), oracles.epig(pool, target), atol=2e-6, rtol=1e-5)
    assert_allclose(scores.dial_regret(pool, target), oracles.dial_regret(pool, target), atol=1e-4)
    assert_allclose(scores.dial(pool, target), oracles.dial(pool, target), atol=1e-4)


def test_many_blocks_in_float64(x64):
    pool, target = np.float64(samples(0, 4, 100_003, 3)), np.float64(samples(1, 4, 1501, 3))
    assert_allclose(scores.bald(pool), oracles.bald(pool), atol=1e-12)
    assert_allclose(scores.epig(pool[:, :301], target), oracles.epig(pool[:, :301], target), atol=1e-7)
    assert_allclose(scores.dial(pool[:, :301], target), oracles.dial(pool[:, :301], target), atol=1e-12)


@pytest.mark.parametrize("reduction", ["mean", "max"])
def test_the_other_reductions(reduction):
    pool, target = samples(2, 6, 9, 3, zeros=0.5), samples(3, 6, 4, 3)
    assert_allclose(scores.dial(pool, target, reduction=reduction), oracles.dial(pool, target, reduction), atol=1e-5)


def test_pnml_equalises_the_regret_over_labels():
    target = samples(0, 7, 5, 4)
    regrets = target.max(0) - scores.pnml_predict(target)
    assert_allclose(regrets, np.repeat(scores.pnml_regret(target)[:, None], 4, 1), atol=1e-6)
    assert_allclose(scores.pnml_normalizer(target), np.exp(target).max(0).sum(-1), rtol=1e-6)


@pytest.mark.parametrize("beta", [0.5, 4.0, 16.0, 64.0, 1000.0])
def test_soft_dial_stays_right_where_products_underflow(beta):
    pool, target = samples(4, 12, 40, 3, scale=4), samples(5, 12, 6, 3, scale=4)
    assert_allclose(scores.soft_dial(pool, target, beta), oracles.soft_dial(pool, target, beta), atol=1e-4)


def test_soft_dial_tends_to_dial():
    pool, target = samples(4, 12, 40, 3, zeros=0.4), samples(5, 12, 6, 3, zeros=0.4)
    assert_allclose(scores.soft_dial(pool, target, 1e6), oracles.dial(pool, target), atol=1e-4)


@each_criterion
@given(seed=st.integers(0, 1000))
def test_the_order_of_samples_does_not_matter_even_on_ties(criterion, seed):
    random = np.random.default_rng(seed)
    with np.errstate(divide="ignore"):  # Vote shares, as of a small forest: 1/4 · 1/2 ties with 1/2 · 1/4.
        pool, target = (np.log(random.multinomial(4, [1 / 3] * 3, (6, n)) / 4).astype(np.float32) for n in (9, 4))
    order = random.permutation(6)
    assert_allclose(criterion(pool[order], target[order]), criterion(pool, target), atol=1e-5)


def test_a_label_that_is_ruled_out_has_no_regret():
    pool = np.full((3, 1, 2), [0, -np.inf], np.float32)
    target = samples(0, 3, 4, 2)
    assert_allclose(scores.dial_regret(pool, target), [[scores.pnml_regret(target).mean(), -np.inf]], atol=1e-6)


@pytest.mark.parametrize("name", ["bald", "epig", "dial", "soft_dial"])
def test_identical_samples_score_zero(name):
    pool, target = (np.repeat(samples(seed, 1, 9, 4), 5, 0) for seed in (0, 1))
    assert_allclose(CRITERIA[name](pool, target), 0, atol=1e-6)


@each_criterion
def test_zero_and_tiny_probabilities_give_finite_values_and_gradients(criterion):
    pool, target = samples(0, 5, 9, 3, scale=40, zeros=0.6), samples(1, 5, 4, 3, scale=40, zeros=0.6)
    pool[:, 0] = target[:, 0] = [0, -np.inf, -np.inf]
    value, gradients = jax.jit(jax.value_and_grad(lambda *x: criterion(*x).sum(), (0, 1)))(pool, target)
    assert all(np.isfinite(x).all() for x in (value, *gradients))


@each_criterion
def test_gradients_match_finite_differences(criterion, x64):
    both = np.float64(samples(0, 3, 700, 3))
    direction = np.random.default_rng(0).normal(size=both.shape)

    def total(logits):
        return criterion(*jnp.split(jax.nn.log_softmax(logits), [300], 1)).sum()

    gradient = jax.jit(jax.grad(total))(both)
    assert_allclose((gradient * direction).sum(), oracles.slope(total, both, direction, 1e-9), rtol=1e-3)


@each_criterion
def test_vmap_and_dtype(criterion):
    pools, targets = (np.stack([samples(seed + i, 4, n, 3) for i in range(2)]) for seed, n in ((0, 6), (5, 3)))
    assert_allclose(jax.vmap(criterion)(pools, targets)[1], criterion(pools[1], targets[1]), atol=1e-6)
    assert jax.eval_shape(criterion, *(jnp.bfloat16(x[0]) for x in (pools, targets))).dtype == jnp.bfloat16


@each_criterion
def test_memory_is_a_bounded_block(criterion):
    pool, target = (jax.ShapeDtypeStruct((20, n, 10), jnp.float32) for n in (8_000_000, 1000))
    scratch = jax.jit(criterion).lower(pool, target).compile().memory_analysis().temp_size_in_bytes
    assert scratch < pool.size  # a quarter of the input


def test_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match="sigmoid"):
        scores.bald(np.zeros((3, 4, 1)))
    with pytest.raises(ValueError, match="samples and classes of the pool"):
        scores.dial(samples(0, 3, 4, 2), samples(0, 4, 4, 2))


def confident(seed, m, n, c, deviation):
    """Samples that agree on which labels are likely, as a trained network's do."""
    random = np.random.default_rng(seed)
    logits = deviation * random.normal(size=(n, c)) + random.normal(size=(m, n, c))
    logits[:, :, 0][random.random((m, n)) < 0.3] = -np.inf
    return log_softmax(logits, -1).astype(np.float32)


@pytest.mark.parametrize(("c", "deviation", "reduction"), [(10, 4, "mean_log"), (47, 12, "max"), (47, 0.1, "mean")])
def test_bounds_that_skip_labels_change_no_score(c, deviation, reduction):
    pool, target = confident(0, 9, 75, c, deviation), confident(1, 9, 60, c, deviation)
    assert_allclose(scores.dial(pool, target, reduction=reduction), oracles.dial(pool, target, reduction), atol=1e-5)
    assert_allclose(scores.epig(pool, target), oracles.epig(pool, target), atol=3e-7)


def test_bounds_when_most_labels_are_ruled_out():
    def sparse(seed, n):
        few = np.pad(samples(seed, 9, n, 3), ((0, 0), (0, 0), (0, 17)), constant_values=-np.inf)
        return np.stack([few[:, i, np.random.default_rng(i).permutation(20)] for i in range(n)], 1)

    pool, target = sparse(0, 40), sparse(1, 200)
    assert_allclose(scores.dial(pool, target), oracles.dial(pool, target), atol=1e-5)


@pytest.mark.parametrize("reduction", ["mean_log", "mean", "max"])
def test_a_class_that_no_sample_allows_changes_no_soft_score(reduction):
    pool, target = samples(0, 6, 9, 3), samples(1, 6, 4, 3)
    padded = (np.pad(x, ((0, 0), (0, 0), (0, 1)), constant_values=-np.inf) for x in (pool, target))
    expected = scores.soft_dial(pool, target, 0.5, reduction=reduction)
    assert_allclose(scores.soft_dial(*padded, 0.5, reduction=reduction), expected, atol=1e-6)
