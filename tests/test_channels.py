import jax
import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import samples
from scipy.special import entr, rel_entr

from ital_jax import channels, scores
from ital_jax.separators import binary_channel, thesis_level


@pytest.mark.parametrize(
    ("p", "q", "bits", "level", "thesis_rate"),
    [
        (0.1, 0.1, 0.531004, 0.5, 0.531004),
        (1e-4, 1e-3, 0.993564, 0.5013, 0.993562),
        (0.3, 0.01, 0.46434, 0.4335, 0.4287),
        (0.45, 0.02, 0.30042, 0.4288, 0.1442),
    ],
)
def test_binary_channels(p, q, bits, level, thesis_rate):
    transition = binary_channel(p, q)
    capacity, prior = channels.capacity(transition)
    assert_allclose(capacity, bits, atol=6e-6)
    assert_allclose(prior[1], level, atol=1e-4)
    theirs = thesis_level(transition)
    assert_allclose(channels.information(transition, np.array([1 - theirs, theirs])), thesis_rate, atol=1e-4)


@pytest.mark.parametrize(
    ("transition", "bits"),
    [
        (np.eye(4), 2),
        ([[0.7, 0.3, 0], [0, 0.3, 0.7]], 0.7),
        ([[1, 0], [0.5, 0.5]], np.log2(1.25)),
        ([[0.2, 0.8]] * 3, 0),
        ([[1, 0, 0], [0.5, 0.5, 0], [0, 1, 0]], 1),
    ],
)
def test_known_capacities(transition, bits):
    assert_allclose(channels.capacity(transition)[0], bits, atol=1e-6)
    assert np.isfinite(jax.grad(lambda w: channels.capacity(w)[0])(np.float32(transition))).all()


@given(seed=st.integers(0, 1000), concentration=st.sampled_from([0.1, 1, 1000]))
def test_the_gap_certifies_the_capacity_under_vmap(seed, concentration):
    transitions = np.random.default_rng(seed).dirichlet([concentration] * 5, (3, 12))
    for transition, bits, prior, gap in zip(transitions, *jax.jit(jax.vmap(channels.solve))(transitions), strict=True):
        upper = rel_entr(transition, np.float64(prior) @ transition).sum(1).max() / np.log(2)
        assert gap < 1e-4
        assert_allclose(upper, bits + gap, atol=2e-6)


def test_gradients_of_the_capacity_and_its_input(x64):
    def both(pq):
        bits, prior = channels.capacity(binary_channel(*pq))
        return jax.numpy.stack([bits, prior[1]])

    point, direction = np.array([0.3, 0.05]), np.array([1.0, -2.0])
    assert_allclose(jax.jacrev(both)(point) @ direction, oracles.slope(both, point, direction, 1e-5), rtol=1e-5)


def test_a_matrix_that_is_not_stochastic():
    with pytest.raises(ValueError, match="not stochastic"):
        channels.capacity([[0.9, 0.2], [0.1, 0.8]])


def joint(train, target, prior):
    """P(θ, y₁, y₂, y) for each target point."""
    return np.einsum("m,ma,mb,mul->umabl", prior, *np.exp(np.float64(train)).swapaxes(0, 1), np.exp(np.float64(target)))


def entropy(table, *keep):
    """The mean over target points of the entropy of these axes of `joint`."""
    return entr(table.sum(tuple({1, 2, 3, 4} - set(keep)))).sum() / len(table)


def information(table, a, b, given=()):
    return (
        entropy(table, *a, *given)
        + entropy(table, *b, *given)
        - entropy(table, *a, *b, *given)
        - entropy(table, *given)
    )


def test_theorem_1_against_a_grid_of_priors():
    train, target = samples(0, 3, 2, 2), samples(1, 3, 4, 2, zeros=0.3)
    grid = [np.array([a, b, 60 - a - b]) / 60 for a in range(61) for b in range(61 - a)]
    best = max(information(joint(train, target, prior), [1], [4], [2, 3]) for prior in grid)
    training = channels.labellings(train)
    regret, prior, gap = channels.minimax_regret(training, target)
    assert best - 1e-6 <= regret <= best + 5e-4
    assert gap < 1e-5
    assert_allclose(channels.regrets(training, target, prior).max(), regret, atol=1e-5)  # min max equals max min


@given(seed=st.integers(0, 1000))
def test_the_split_of_ual_and_its_bounds(seed):
    train, target, prior = (
        samples(seed, 5, 2, 3),
        samples(seed + 1, 5, 4, 3),
        np.random.default_rng(seed).dirichlet([1] * 5),
    )
    table = joint(train, target, prior)
    split = channels.ual_split(channels.labellings(train), target, log_weights=np.log(prior))
    expected = information(table, [1], [4]), information(table, [1], [2, 3], [4]), information(table, [1], [2, 3])
    assert_allclose(split, expected, atol=1e-5)
    ual = split.before + split.exploitation - split.exploration
    assert_allclose(ual, information(table, [1], [4], [2, 3]), atol=1e-5)  # (2.12)
    given_y = sum(entropy(table, i, 4) - entropy(table, 4) for i in (2, 3))
    bound_15, bound_16 = (split.before + term - split.exploration for term in (given_y, 2 * np.log(3)))
    assert ual <= bound_15 <= bound_16 <= split.before + 4 * np.log(3) - entropy(table, 2, 3)  # (2.15) to (2.17)


def test_weighted_scores():
    pool, target, prior = samples(0, 5, 6, 3), samples(1, 5, 4, 3), np.array([0.5, 0, 0.1, 0.15, 0.25])
    with np.errstate(divide="ignore"):
        weights = {"log_weights": np.log(7 * prior)}
    assert_allclose(scores.epig(pool, target, **weights), oracles.epig(pool, target, prior), atol=1e-6)
    assert_allclose(scores.bald(pool, **weights), oracles.bald(pool, prior), atol=1e-6)
    assert_allclose(scores.entropy(pool, **weights), oracles.entropy(pool, prior), atol=1e-6)
