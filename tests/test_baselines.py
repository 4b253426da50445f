"""Each baseline against its definition in float64, and against scikit-activeml where that has it."""

from collections import Counter
from itertools import permutations

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from skactiveml import pool as peers

from ital_jax import Learner, baselines, criteria, loop, models

RANDOM, KEY = np.random.default_rng(0), jax.random.key(0)
POOL, TARGET, LABELLED = (RANDOM.normal(size=(rows, 5)).astype(np.float32) + 1 for rows in (60, 7, 4))
PROBS, WHERE = RANDOM.dirichlet(np.ones(3), 60).astype(np.float32), np.arange(60) % 5 > 0
EVERYTHING, UNLABELLED = np.vstack([POOL, LABELLED]), np.r_[np.full(60, np.nan), np.zeros(4)]


def greedy(value, n):
    """The obvious loop: `value(picks, row)` is that of adding the row."""
    picks = []
    for _ in range(n):
        picks.append(max(set(np.flatnonzero(WHERE)) - set(picks), key=lambda row: value(picks, row)))
    return picks


def covariance(*known, noise=0.3):
    rows = np.vstack(known).astype(float)
    return np.linalg.inv(np.eye(5) + rows.T @ rows / noise)


def target_variance(picks):
    return np.trace(TARGET @ covariance(LABELLED, POOL[picks]) @ TARGET.T)


def test_margin():
    second, first = np.sort(PROBS)[:, -2:].T
    assert_allclose(baselines.margin(PROBS), 1 - (first - second), atol=1e-6)


def test_power_batches_are_drawn_without_replacement_in_proportion():
    scores, keys = np.float32([1, 2, 3, 0]), jax.random.split(KEY, 8000)
    found = Counter(map(tuple, np.argsort(-jax.vmap(baselines.power, (0, None, None))(keys, scores, 2.0))[:, :2]))
    for first, second in permutations(range(3), 2):
        expected = scores[first] ** 2 / 14 * scores[second] ** 2 / (14 - scores[first] ** 2)
        assert found[first, second] / 8000 == pytest.approx(expected, abs=0.02)


def test_badge_starts_at_the_longest_gradient_and_draws_by_squared_distance():
    gradients = np.einsum("nc,nd->ncd", PROBS - np.eye(3)[PROBS.argmax(1)], POOL).reshape(60, -1)[:6]
    picks = np.asarray(jax.vmap(lambda key: baselines.badge(key, POOL[:6], PROBS[:6], 3))(jax.random.split(KEY, 6000)))
    distances, first = cdist(gradients, gradients, "sqeuclidean"), np.linalg.norm(gradients, axis=1).argmax()
    second = distances[first] / distances[first].sum()
    nearest = np.minimum(distances[first], distances)
    assert set(picks[:, 0]) == {first}
    assert_allclose(np.bincount(picks[:, 1], minlength=6) / 6000, second, atol=0.02)
    assert_allclose(np.bincount(picks[:, 2], minlength=6) / 6000, second @ (nearest.T / nearest.sum(1)).T, atol=0.02)


def test_maxherding_picks_what_scikit_activeml_does():
    theirs = peers.MaxHerding(False, metric_dict={"gamma": 0.25}).query(EVERYTHING, UNLABELLED, batch_size=8)
    assert baselines.herding(POOL, POOL, LABELLED, 8, width=2.0).tolist() == theirs.tolist()


def test_herding_weighs_what_it_covers():
    weights, covered = np.asarray(baselines.margin(PROBS[:30])), POOL[:30] + 0.3

    def coverage(picks, row):
        distances = cdist(covered, np.vstack([LABELLED, POOL[[*picks, row]]]), "sqeuclidean").min(1)
        return weights @ np.exp(-distances / covered.var(0).sum())

    assert baselines.herding(POOL, covered, LABELLED, 5, weights=weights, where=WHERE).tolist() == greedy(coverage, 5)


def test_lcmd():
    def farthest_of_the_largest(picks, row):
        distances = cdist(POOL, np.vstack([LABELLED, POOL[picks]]), "sqeuclidean")
        sizes = np.bincount(distances.argmin(1), distances.min(1) * WHERE)
        return sizes[distances[row].argmin()], distances[row].min()

    assert baselines.lcmd(POOL, LABELLED, 9, where=WHERE).tolist() == greedy(farthest_of_the_largest, 9)


def test_typiclust_picks_what_scikit_activeml_does_where_the_clusters_are_clear():
    cluster = RANDOM.permutation(np.repeat(np.arange(5), [30, 25, 20, 15, 10]))
    x = (40 * np.eye(5)[cluster] + RANDOM.normal(size=(100, 5))).astype(np.float32)
    y, known = np.full(100, np.nan), [np.argmax(cluster == 1), np.argmax(cluster == 3)]
    y[known] = 0
    theirs = peers.TypiClust(random_state=0).query(x, y, batch_size=3)
    padded = x[known + known[:1] * 6]
    assert baselines.typiclust(KEY, x, padded, 3, count=2, neighbours=5, where=y != 0).tolist() == theirs.tolist()


def test_vtl_and_bait():
    forward = greedy(lambda picks, row: -target_variance([*picks, row]), 8)
    assert baselines.vtl(POOL, TARGET, LABELLED, 8, noise=0.3, where=WHERE).tolist() == forward
    while len(forward) > 4:
        forward.remove(min(forward, key=lambda row: target_variance([other for other in forward if other != row])))
    assert baselines.bait(POOL, TARGET, LABELLED, 4, noise=0.3, where=WHERE).tolist() == forward


def test_itl():
    def information(picks, row):
        before, after = (covariance(LABELLED, POOL[picks], more) for more in (TARGET[:0], TARGET[:3]))
        return (POOL[row] @ before @ POOL[row]) / (POOL[row] @ after @ POOL[row])

    assert baselines.itl(POOL, TARGET[:3], LABELLED, 5, noise=0.3, where=WHERE).tolist() == greedy(information, 5)


class Centroids(models.FromSamples):
    traceable = True

    def fit(self, key, answers):
        members = (answers.y[:, None] == np.arange(2)) & answers.labelled[:, None]
        return members.T @ answers.x / (members.sum(0)[:, None] + 1)

    def samples(self, key, state, x):
        return jax.nn.log_softmax(x @ (state + 0.3 * jax.random.normal(key, (4, 2, 5))).mT)


@pytest.mark.parametrize(
    "name", ["margin", "badge", "bait", "typiclust", "maxherding", "uherding", "lcmd", "itl", "vtl", "power-bald"]
)
def test_by_name_a_compiled_run_picks_what_a_learner_does(name):
    y = (POOL[:, 0] > 1).astype(int)
    initial = np.array([y.argmax(), y.argmin()])
    learner = Learner(POOL, TARGET, model=Centroids(), criterion=name, classes=[0, 1])
    learner.tell(initial, y[initial])
    rows = learner.ask(3)
    assert len({*initial, *rows}) == 5
    trace = loop.run(KEY, Centroids(), name, POOL, TARGET, y, 5, batch=3, initial=initial)
    assert trace.rows[2:].tolist() == rows.tolist()


def test_bad_requests_are_refused():
    with pytest.raises(ValueError, match="scores each row"):
        criteria.resolve("power-badge", Centroids(), "classification")
    with pytest.raises(ValueError, match="one labelled row"):
        baselines.lcmd(POOL, LABELLED[:0], 2)
    with pytest.raises(ValueError, match="shaped"):
        baselines.herding(POOL, TARGET[:, :2], LABELLED, 2)
