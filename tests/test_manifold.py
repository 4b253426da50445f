import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.datasets import make_moons
from test_learner import ANSWERS, POOL, TARGET, X_TEST, Y_TEST, Y

from ital_jax import IRRELEVANT, Learner, datasets, features, simulate
from ital_jax.gp.manifold import _ual


@pytest.fixture(scope="module")
def fitted():
    learner = Learner(POOL, TARGET)
    learner.tell(range(9), ANSWERS[:9])
    return learner._model, learner._state(), learner._prepared.pool


def dense_kernel(model, state, a, b):
    def mixture(x):
        weights = np.zeros((len(x), len(model.kernel)))
        np.add.at(weights, (np.arange(len(x))[:, None], x[:, -15:-8].astype(int)), x[:, -8:-1])
        return weights

    share, lengthscale, _ = np.float64(state.settings)
    r = np.sqrt(3) * cdist(a[:, :-15], b[:, :-15]) / lengthscale
    return share * mixture(a) @ np.float64(model.kernel) @ mixture(b).T + (1 - share) * (1 + r) * np.exp(-r)


def covariance(model, state, known, a, b):
    gram = dense_kernel(model, state, known, known) + state.settings[2] * np.eye(len(known))
    return dense_kernel(model, state, a, b) - dense_kernel(model, state, a, known) @ np.linalg.solve(
        gram, dense_kernel(model, state, known, b)
    )


def test_the_graph_kernel_equals_its_definition():
    graph = features.neighbour_graph(POOL[:60])
    distances, edges = cdist(graph.nodes, graph.nodes, "sqeuclidean"), np.zeros((60, 60))
    for row, nearest in enumerate(distances.argsort(1)[:, 1:8]):
        beyond = distances[row, nearest] - distances[row, nearest[0]]
        edges[row, nearest] = np.exp(-2 * beyond / beyond[-1])
    edges += edges.T
    kernel = np.linalg.matrix_power(np.eye(60) - 0.98 * edges / np.sqrt(np.outer(edges.sum(0), edges.sum(0))), -2)
    assert_allclose(graph.kernel, kernel / np.sqrt(np.outer(kernel.diagonal(), kernel.diagonal())), atol=1e-3)
    _, nearest, weights = graph.place(POOL[50:70])
    assert_array_equal(nearest[:10, 0], np.arange(50, 60))
    assert_allclose(
        [
            w @ kernel_part @ w
            for w, kernel_part in zip(weights, graph.kernel[nearest[:, :, None], nearest[:, None]], strict=True)
        ],
        1,
        rtol=1e-5,
    )


def test_the_prediction_is_gp_regression_on_one_hot_labels(fitted):
    model, state, pool = fitted
    rows = np.flatnonzero(Y[:9] < 3)
    gram = dense_kernel(model, state, pool[rows], pool[rows]) + state.settings[2] * np.eye(len(rows))
    mean = dense_kernel(model, state, pool, pool[rows]) @ np.linalg.solve(gram, np.eye(3)[Y[rows]]) - state.offsets[:3]
    deviation = np.sqrt(covariance(model, state, pool[rows], pool, pool).diagonal() + state.settings[2])
    assert_allclose(
        np.exp(model.log_probs(state, pool))[:, :3], softmax(state.sharpness * mean / deviation[:, None], 1), atol=2e-3
    )


def test_a_batch_is_greedy_under_refitted_covariances(fitted):
    model, state, pool = fitted
    candidates, references, known = pool[9:60], np.asarray(model.references.x), list(pool[:9][Y[:9] < 3])
    importance, projection = _ual._importance(state, model.references, model.targets)
    worth, expected = np.array(_ual._terms(candidates, state, model.references, projection).worth), []
    for count in range(4):
        variance = covariance(model, state, np.array(known), candidates, candidates).diagonal() + state.settings[2]
        gains = (
            covariance(model, state, np.array(known), candidates, references) ** 2
            @ np.float64(importance)
            / variance
            * worth
        )
        if count == 0:
            assert_allclose(model.criteria["ual"](state, candidates, None), gains, atol=2e-3 * gains.max())
        expected.append(gains.argmax())
        known.append(candidates[expected[-1]])
        worth[expected[-1]] = 0
    assert_array_equal(model.batches["ual"](state, candidates, None, 4, np.ones(51, bool)), expected)


def test_samples_are_whole_functions(fitted):
    model, state, pool = fitted
    whole, part = (model.samples(jax.random.key(0), state, x)[..., :3] for x in (pool[:40], pool[30:40]))
    assert_allclose(part, whole[:, 30:], atol=0.01, rtol=1e-3)


def test_irrelevant_rows_are_known_before_any_answer_and_a_clean_pool_has_none():
    dirty, clean = (Learner(pool, TARGET)._prepared.pool[:, -1] for pool in (POOL, POOL[Y < 3]))
    assert dirty[Y == 3].mean() < 0.1 < 0.8 < dirty[Y < 3].mean()
    assert clean.mean() > 0.95


def test_an_irrelevant_answer_turns_the_learner_away_from_that_kind():
    learner = Learner(POOL)  # With no target, only the answers can tell.
    curve = simulate(learner, ANSWERS, X_TEST, Y_TEST, 24)
    assert curve["relevant"].iloc[-1] >= 21
    assert curve["accuracy"].iloc[3] > 0.95


def test_a_few_labels_follow_the_manifold():
    x, y = make_moons(700, noise=0.05, random_state=0)
    assert simulate(Learner(x[:400], x[400:500]), y[:400], x[500:], y[500:], 8)["accuracy"].iloc[-1] > 0.98


def test_the_defaults_on_digits():
    task = datasets.task("digits", 7)
    curve = simulate(Learner(task.pool, task.target), task.answers, task.x_test, task.y_test, 12)
    assert curve["accuracy"].iloc[-1] > 0.93


def test_a_rare_class_does_not_take_the_common_one():
    random = np.random.default_rng(0)
    y = random.random(1000) < 0.05
    x = random.normal(size=(1000, 4)) + 3 * y[:, None] * np.eye(4)[0]
    assert simulate(Learner(x[:400], x[400:500]), y[:400], x[500:], y[500:], 40)["accuracy"].iloc[-1] > 0.95


@pytest.mark.parametrize(("model", "criterion"), [(None, None), (None, "margin"), ("mlp", "dial"), ("gp", "ial")])
def test_a_batch_is_not_filled_with_copies(model, criterion):
    learner = Learner(np.repeat(POOL[:40], 10, 0), TARGET, model=model, criterion=criterion)
    learner.tell([0, 10, 20, 30], ["cat", "dog", "emu", IRRELEVANT])
    assert len(set(learner.ask(8) // 10)) == 8


@pytest.mark.parametrize("pool", [np.ones((1, 1)), np.ones((9, 2)), np.eye(3)], ids=["one row", "all alike", "three"])
def test_tiny_pools(pool):
    learner = Learner(pool)
    rows = learner.ask(20)
    assert sorted(rows) == list(range(len(pool)))
    learner.tell(rows, rows % 2)
    assert np.isfinite(learner.predict_proba(pool)).all()


def test_gradient_histograms_prefer_a_shifted_stroke_to_a_turned_one():
    images = np.zeros((3, 28, 28))
    images[0, 4:24, 13:15] = images[1, 4:24, 15:17] = images[2, 13:15, 4:24] = 1
    distances = cdist(*[features.gradient_histograms(images, 0.0, 1.0)] * 2)[0]
    assert distances[1] < distances[2] / 2
