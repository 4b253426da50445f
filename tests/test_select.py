import jax
import jax.numpy as jnp
import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import samples
from scipy.spatial.distance import cdist

from ital_jax import select


@pytest.mark.parametrize(("size", "n", "zeros"), [(1, 1, 0), (300, 1, 0), (300, 16, 0.5), (70, 70, 0), (5000, 5, 0)])
def test_top_dial_finds_the_best_rows(size, n, zeros):
    pool, target = samples(0, 8, size, 4, zeros=zeros), samples(1, 8, 5, 4)
    exact, rows = oracles.dial(pool, target), np.asarray(select.top_dial(pool, target, n))
    assert len(set(rows)) == n
    assert_allclose(exact[rows], np.sort(exact)[::-1][:n], atol=1e-6)


def test_top_dial_with_equal_scores_and_rows_left_out():
    pool = np.repeat(samples(0, 1, 200, 3), 4, 0)
    rows = np.asarray(select.top_dial(pool, pool[:, :5], 100, where=np.arange(200) % 2 == 1))
    assert sorted(rows) == list(range(1, 200, 2))


def test_top_dial_under_vmap():
    pools, target = np.stack([samples(seed, 5, 90, 3) for seed in (0, 1)]), samples(2, 5, 4, 3)
    rows = jax.vmap(lambda pool: select.top_dial(pool, target, 3))(pools)
    assert_array_equal(rows, [np.argsort(-oracles.dial(pool, target))[:3] for pool in pools])


@pytest.mark.parametrize(("size", "labelled", "n", "offset"), [(50, 0, 50, 0), (5000, 0, 70, 0), (3000, 7, 90, 1000)])
def test_coreset_is_greedy_k_centres(size, labelled, n, offset):
    points = np.float32(np.random.default_rng(0).normal(size=(size + labelled, 5)) + offset)
    pool, centres, expected = points[:size], list(points[size:]), []
    for _ in range(n):
        expected.append(cdist(pool, centres).min(1).argmax() if centres else 0)
        centres.append(pool[expected[-1]])
    assert_array_equal(select.coreset(pool, points[size:], n), expected)


def test_identical_rows_are_picked_once_each():
    pool = np.ones((40, 3), np.float32)
    assert sorted(select.coreset(pool, pool[:1], 40).tolist()) == list(range(40))
    assert sorted(select.cover(pool, pool[:2], pool[:0], 40).tolist()) == list(range(40))


def test_cover_takes_one_row_from_each_cluster_of_the_target():
    random = np.random.default_rng(0)
    centres = 20 * np.eye(6)
    pool, target = (np.repeat(part, 10, 0) + random.normal(size=(10 * len(part), 6)) for part in (centres, centres[:4]))
    assert sorted(np.asarray(select.cover(pool, target, pool[:1], 3)) // 10) == [1, 2, 3]


def test_more_rows_than_there_are():
    with pytest.raises(ValueError, match="from 1 to 4"):
        select.coreset(np.ones((4, 2)), np.ones((0, 2)), 5)


@pytest.mark.parametrize("labelled", [0, 3])
def test_cover_is_greedy_k_medoids(labelled):
    pool, target, known = np.split(np.float32(np.random.default_rng(1).normal(size=(80 + labelled, 3))), [50, 80])
    where, expected = np.arange(50) % 3 > 0, []
    for _ in range(6):
        costs = [cdist(target, [*known, *pool[[*expected, row]]]).min(1).sum() for row in range(50)]
        expected.append(np.where(where, costs, np.inf).argmin())
    assert_array_equal(select.cover(pool, target, known, 6, where=where), expected)


def test_once_no_row_helps_cover_takes_the_nearest_and_copies_last():
    pool = np.float32([[9], [1], [1], [5], [3]])
    assert select.cover(pool, np.zeros((1, 1)), pool[:0], 5).tolist() == [1, 4, 3, 0, 2]


def test_coreset_with_many_features_and_rows_left_out():
    """Only here does it pick from a shortlist between passes over the pool."""
    pool, expected = np.float32(np.random.default_rng(0).normal(size=(900, 12))), [1]
    where = np.arange(900) % 2 == 1
    for _ in range(119):
        expected.append(np.where(where, cdist(pool, pool[expected]).min(1), -1).argmax())
    assert_array_equal(select.coreset(pool, pool[:0], 120, where=where), expected)


def test_top_dial_where_bounds_rule_rows_out():
    """The target must be this large for bounds to be used, and the flattest label must often not be the worst."""
    pool, target, where = samples(0, 8, 3000, 4), samples(1, 8, 20, 4), np.arange(3000) % 3 > 0
    exact = np.where(where, oracles.dial(pool, target), -1)
    assert_allclose(exact[select.top_dial(pool, target, 9, where=where)], np.sort(exact)[:-10:-1], atol=1e-6)
    assert (select.leading_dial(pool, target, 9, where=where)[where] == 0).mean() > 0.9


@pytest.mark.parametrize("unrolled", [0, 2, 9])
def test_greedy_conditions_on_each_pick_and_its_step(unrolled):
    random = np.random.default_rng(0)
    start, effects, where = random.normal(size=12), random.normal(size=(12, 12)), np.arange(12) % 4 > 0
    gains, expected = start.copy(), []
    for step in range(6):
        expected.append(max(set(np.flatnonzero(where)) - set(expected), key=gains.__getitem__))
        gains += step * effects[expected[-1]]

    def condition(gains, pick, step):
        return gains + step * jnp.asarray(effects)[pick]

    assert_array_equal(select.greedy(jnp.asarray, condition, start, 6, where, unrolled=unrolled), expected)


def test_greedy_picks_allowed_rows_whatever_their_scores():
    gains, where = jnp.array([5, np.nan, -np.inf, 1]), np.arange(4) > 0
    assert select.greedy(lambda _: gains, lambda *_: 0, 0, 3, where).tolist() == [3, 1, 2]


@pytest.mark.parametrize("transform", [lambda function: function, jax.jit], ids=["values", "traced"])
@pytest.mark.parametrize(("n", "expected"), [(3, [1, 3, 5]), (4, [1, 3, 5, 2]), (5, [1, 3, 5, 2, 4])])
def test_copies_wait_until_distinct_points_run_out(n, expected, transform):
    points = np.float32([[1, 2], [1, 2], [1, 2], [2, 1], [2, 1], [0, 0]])

    def batch(points, where):
        return select.copies_last(lambda allowed: jnp.nonzero(allowed, size=n)[0], points, n, where)

    assert transform(batch)(points, np.arange(6) > 0).tolist() == expected
