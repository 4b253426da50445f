import itertools

import jax
import numpy as np
import oracles
import pytest
from numpy.testing import assert_array_equal
from oracles import samples

from ital_jax import gp, linear, scores, select

KEY = jax.random.key(0)
BATCHES = {
    "bald": lambda pool, target, n, **options: select.batch_bald(KEY, pool, n, **options),
    "epig": lambda pool, target, n, **options: select.batch_epig(KEY, pool, target, n, **options),
    "dial": select.batch_dial,
}


def value(name, pool, target, rows):
    """The criterion of one candidate whose labels are all the labellings of `rows`."""
    labellings = itertools.product(range(pool.shape[2]), repeat=len(rows))
    joint = np.stack([np.float64(pool)[:, rows, labels].sum(1) for labels in labellings], 1)[:, None]
    return (oracles.bald(joint) if name == "bald" else getattr(oracles, name)(joint, target))[0]


@pytest.mark.parametrize("name", BATCHES)
@pytest.mark.parametrize("zeros", [0, 0.4])
def test_batches_equal_greedy_enumeration(name, zeros):
    pool, target = samples(0, 12, 9, 3, zeros=zeros), samples(1, 12, 4, 3)
    picks = BATCHES[name](pool, target, 4).tolist()
    assert len(set(picks)) == 4
    for count in range(4):
        best = max(value(name, pool, target, [*picks[:count], row]) for row in set(range(9)) - set(picks[:count]))
        assert value(name, pool, target, picks[: count + 1]) > best - 1e-5


@pytest.mark.parametrize("name", BATCHES)
def test_fewer_labellings_come_close(name):
    pool, target = samples(2, 30, 12, 2), samples(3, 30, 4, 2)
    few, every = (BATCHES[name](pool, target, 7, labellings=width).tolist() for width in (24, 64))
    assert value(name, pool, target, few) > 0.9 * value(name, pool, target, every)


@pytest.mark.parametrize("name", BATCHES)
def test_copies_and_rows_left_out_come_last(name):
    pool, target = np.repeat(samples(0, 12, 4, 3), 3, 1), samples(1, 12, 4, 3)
    picks = np.asarray(BATCHES[name](pool, target, 12, labellings=3, where=np.arange(12) >= 3))
    assert_array_equal(np.sort(picks[:3] // 3), [1, 2, 3])
    assert_array_equal(np.sort(picks[9:]), [0, 1, 2])
    assert len(set(picks)) == 12


def test_a_second_bit_beats_the_same_bit_again():
    bits = np.array([[0, 0, 0], [0, 0, 1], [1, 1, 0], [1, 1, 1]])
    positive = np.where(bits, [0.99, 0.98, 0.9], [0.01, 0.02, 0.1])
    pool = np.log(np.stack([1 - positive, positive], -1))
    assert np.argsort(-scores.bald(pool))[:2].tolist() == [0, 1]
    assert select.batch_bald(KEY, pool, 2).tolist() == [0, 2]


@pytest.mark.parametrize("criterion", ["ual", "soft_dial"])
def test_ascent_synthesises_a_query_above_the_best_row(criterion):
    x, pool, target = np.split(np.random.default_rng(0).normal(size=(70, 6)), [10, 60])
    posterior = gp.fit(gp.rbf(3.0, 5.0), x, x[:, 0] > 0)

    def score(points):
        if criterion == "ual":
            return gp.ual(posterior, points, target)
        return scores.soft_dial(*(gp.samples(KEY, posterior, part, 50, features=64) for part in (points, target)), 1.0)

    values = score(pool)
    query, _ = select.ascend(lambda row: score(row[None])[0], pool[values.argmax()], -3, 3, steps=30)
    assert score(query[None])[0] > 1.1 * values.max()


def test_ascent_finds_the_best_continuous_design():
    start = np.random.default_rng(0).uniform(-0.5, 0.5, (4, 2))
    rows, _ = select.ascend(lambda rows: -linear.objective(rows, "D", ridge=1e-6), start, -1, 1)
    assert abs(rows).min() == 1  # Every row is at a corner of the square.
    assert np.linalg.det(rows.T @ rows) >= 12 - 1e-3
