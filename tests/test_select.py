import jax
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
