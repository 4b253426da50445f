"""The default model, against float64 formulas and on problems whose answer is known."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons
from test_learner import ANSWERS, POOL, TARGET, X_TEST, Y_TEST, Y

from ital_jax import IRRELEVANT, Learner, datasets, features, loop, models, simulate
from ital_jax._eager import take_rows
from ital_jax.gp import manifold
from ital_jax.gp.manifold import _posterior

CODES = np.where(Y < 3, Y, -1)
RANDOM = np.random.default_rng(0)
WIDE = RANDOM.normal(size=(500, 20)).astype(np.float32)


@pytest.fixture(scope="module")
def state():
    state = loop.init(jax.random.key(0), "manifold", None, POOL, TARGET, classes=3, fit=False)
    return loop.tell(state, np.arange(12), CODES[:12])


def dense_kernel(state, hyper, a, b):
    hyper, nodes = jax.tree.map(np.float64, hyper), np.float64(state.model.pool.kernel)

    def mixture(x):
        weights = np.zeros((len(x.values), len(nodes)))
        np.add.at(weights, (np.arange(len(weights))[:, None], x.places.nodes), x.places.weights)
        return weights

    def matern(distance):
        return (1 + np.sqrt(3) * distance) * np.exp(-np.sqrt(3) * distance)

    left, right = ((1 - hyper.ranked) * x.values + hyper.ranked * x.ranks for x in (a, b))
    apart = cdist(left * hyper.smooth, right * hyper.smooth)
    views = [
        mixture(a) @ nodes @ mixture(b).T,
        matern(cdist(a.places.coordinates, b.places.coordinates) / hyper.lengthscale),
        hyper.roughness * matern(apart) + (1 - hyper.roughness) * np.exp(-(apart**2) / 2),
        (left * hyper.linear) @ (right * hyper.linear).T,
        1,
    ]
    return sum(share * view for share, view in zip(hyper.views, views, strict=True))


def covariance(state, known, a, b):
    hyper, known = state.fitted.predictor.gp.hyper, take_rows(state.pool, np.array(known))
    gram = dense_kernel(state, hyper, known, known) + float(hyper.noise) * np.eye(len(known.values))
    explained = dense_kernel(state, hyper, a, known) @ np.linalg.solve(gram, dense_kernel(state, hyper, known, b))
    return dense_kernel(state, hyper, a, b) - explained


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_the_graph_kernel_equals_its_definition(backend, monkeypatch):
    monkeypatch.setattr("ital_jax.features._graph.on_cpu", lambda fast, plain: fast if backend == "cpu" else plain)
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


def test_the_regression_and_its_left_out_predictions_equal_their_definitions(state):
    hyper, x, y = state.fitted.predictor.gp.hyper, take_rows(state.pool, slice(20)), RANDOM.normal(size=(20, 2))
    posterior, left_out = manifold.fit(
        manifold.anchor(state.model.pool.kernel, x.places), hyper, x, np.float32(y), np.arange(20) < 16
    )
    gram = dense_kernel(state, hyper, x, x)
    noisy = gram + float(hyper.noise) * np.eye(20)
    for row, others in ((3, np.delete(np.arange(16), 3)), (18, np.arange(16))):
        solved = np.linalg.solve(noisy[np.ix_(others, others)], gram[others, row])
        found = left_out if row < 16 else manifold.marginals(posterior, x)[0]
        assert_allclose(found.mean[row], solved @ y[others], atol=5e-3)
        assert_allclose(found.deviation[row] ** 2, noisy[row, row] - solved @ gram[others, row], atol=1e-3)


def test_many_labels_are_fitted_through_a_basis_as_fitc_defines(state, monkeypatch):
    monkeypatch.setattr(_posterior, "EXACT", 16)
    hyper, x, y = state.fitted.predictor.gp.hyper, take_rows(state.pool, slice(64)), RANDOM.normal(size=(64, 1))
    anchors = manifold.anchor(state.model.pool.kernel, take_rows(x.places, slice(16)))
    posterior, _ = manifold.fit(anchors, hyper, x, np.float32(y), np.arange(64) < 40)
    gram = dense_kernel(state, hyper, x, x)
    through = gram[:, :16] @ np.linalg.solve(gram[:16, :16] + 1e-3 * np.eye(16), gram[:16])
    noisy = through[:40, :40] + np.diag((gram - through).diagonal()[:40] + float(hyper.noise) + 1e-3)
    solved, found = np.linalg.solve(noisy, through[:40]), manifold.marginals(posterior, x)[0]
    assert_allclose(found.mean, solved.T @ y[:40], atol=0.01)
    assert_allclose(found.deviation**2, gram.diagonal() - (solved * through[:40]).sum(0) + hyper.noise, atol=2e-3)


def test_a_batch_is_greedy_under_refitted_covariances(state):
    gp, references = state.fitted.predictor.gp, state.fitted.references
    x, points = take_rows(state.pool, slice(12, 60)), jax.tree.map(np.asarray, references.fixed.points)
    known, worth, expected = list(np.flatnonzero(CODES[:12] >= 0)), np.float32(RANDOM.uniform(0.5, 1, 48)), []
    for count in range(4):
        variance = covariance(state, known, x, x).diagonal() + float(gp.hyper.noise)
        gains = covariance(state, known, x, points) ** 2 @ np.float64(references.importance) / variance
        if count == 0:
            assert_allclose(manifold.variance_reduction(gp, x, references), gains, atol=5e-3 * gains.max())
        expected.append(np.where(np.isin(np.arange(48), expected), -1, gains * worth).argmax())
        known.append(12 + expected[-1])
    picks = manifold.batch_by_variance(state.model.pool.kernel, gp, x, references, worth, 4, np.ones(48, bool))
    assert_array_equal(picks, expected)


def test_irrelevant_rows_are_known_before_any_answer_and_a_clean_pool_has_none():
    dirty, clean = (Learner(pool, TARGET).relevance(pool) for pool in (POOL, POOL[Y < 3]))
    assert dirty[Y == 3].mean() < 0.1 < 0.8 < dirty[Y < 3].mean()
    assert clean.mean() > 0.95


def test_relevance_wraps_any_model():
    def irrelevant_picks(model):
        learner = Learner(POOL, TARGET, model=model, criterion="entropy")
        learner.tell([0, 1], ANSWERS[:2])
        return (Y[learner.ask(20)] == 3).sum()

    assert irrelevant_picks(models.GaussianProcess(avoids_junk=False)) >= 5 and irrelevant_picks("gp") == 0


def test_the_columns_that_matter_are_learnt_among_noise():
    frame, y = pd.DataFrame(WIDE).add_prefix("x"), (WIDE[:, 3] > 0) ^ (WIDE[:, 7] > 0.5)
    learner = Learner(frame[:300])
    learner.tell(range(120), y[:120])
    assert set(list(learner.column_weights())[:2]) == {"x3", "x7"}
    assert (learner.predict(frame[300:]) == y[300:]).mean() > 0.88


def test_the_order_of_the_labels_does_not_matter():
    y, probs = WIDE[:100, 0] + RANDOM.normal(size=100) > 0, []
    for rows in (np.arange(100), np.argsort(y)):
        learner = Learner(WIDE, classes=[False, True])
        learner.tell(rows, y[rows])
        probs.append(learner.predict_proba(WIDE))
    assert_allclose(*probs, atol=1e-5)


def test_skewed_numbers_get_intervals_that_cover():
    price = 1e5 * np.exp(0.6 * WIDE[:, 0] + 0.2 * np.random.default_rng(1).normal(size=500))
    learner = Learner(WIDE[:200], task="regression")
    learner.tell(range(120), price[:120])
    low, high = learner.posterior.interval(WIDE[200:])
    assert 0.83 < np.mean((low < price[200:]) & (price[200:] < high)) < 0.97
    assert np.sqrt(np.mean((learner.predict(WIDE[200:]) - price[200:]) ** 2)) < 0.5 * price.std()
    assert np.corrcoef(high - low, price[200:])[0, 1] > 0.5


def test_sets_of_classes(tmp_path):
    sets = [{name for name, value in zip("abc", row, strict=False) if value > 0.3} for row in WIDE]
    learner = Learner(WIDE[:300], task="multilabel")
    curve = simulate(learner, sets[:300], WIDE[300:], sets[300:], 100, batch=10)
    assert curve["micro_f1"].iloc[-1] > 0.9 and sorted(learner.classes) == ["a", "b", "c"]
    assert learner.predict(3 * np.eye(20)[:2] - 1).tolist() == [{"a"}, {"b"}]
    assert learner.estimate().low < 1 - curve["accuracy"].iloc[-1] < learner.estimate().high + 0.05
    learner.save(tmp_path / "sets.json")
    assert Learner.load(tmp_path / "sets.json", WIDE[:300]).answers == learner.answers
    with pytest.raises(ValueError, match="must be a set"):
        learner.tell([0], ["a"])


def test_the_default_runs_under_jit_and_picks_as_the_learner_does():
    model = models.Manifold(trees=False)
    rows = jax.jit(lambda key: loop.run(key, model, None, POOL, TARGET, jnp.asarray(CODES), 5, classes=3).rows)
    learner = Learner(POOL, TARGET, model=model, classes=["cat", "dog", "emu"])
    simulate(learner, ANSWERS, X_TEST, Y_TEST, 5)
    assert rows(jax.random.key(0)).tolist() == list(learner.answers)


def test_an_irrelevant_answer_turns_the_learner_away_from_that_kind():
    learner = Learner(POOL)  # With no target, only the answers can tell.
    curve = simulate(learner, ANSWERS, X_TEST, Y_TEST, 24)
    assert curve["relevant"].iloc[-1] >= 21
    assert curve["accuracy"].iloc[3] > 0.95


def test_an_irrelevant_answer_does_not_condemn_the_target_beside_it():
    learner = Learner(POOL, TARGET)
    nearest = np.linalg.norm(POOL[:, None] - TARGET, axis=2).min(1).argmin()
    beside = TARGET[np.linalg.norm(TARGET - POOL[nearest], axis=1).argsort()[1:6]]
    learner.tell([nearest], [IRRELEVANT])
    assert learner.relevance(beside).mean() > 0.5 > learner.relevance(POOL)[nearest]


def test_likely_relevant_rows_fill_a_small_target():
    state = loop.init(jax.random.key(0), "gp", "ual", POOL, TARGET[:12], classes=3, fit=False)
    assert_allclose(state.target.inner[:12], state.encode(TARGET[:12]).inner)
    rows = np.linalg.norm(state.target.inner[12:, None] - state.pool.inner, axis=2).argmin(1)
    assert len(set(rows)) == 88 and np.mean(CODES[rows] >= 0) > 0.9 > np.mean(CODES >= 0)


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


def test_rows_that_are_skipped_could_not_have_led():
    x, y = make_moons(3000, noise=0.3, random_state=0)
    learner = Learner(x, model=models.Manifold(nodes=256))
    learner.tell(range(100), y[:100])
    state, where = learner._fitting.fitted(), np.arange(3000) >= 100
    exact = where * state.model.criteria["ual"](state.fitted, state.pool, None)
    quick = state.model.leading["ual"](state.fitted, state.pool, None, 20, where)
    assert (quick == 0).sum() > 900
    assert_allclose(np.sort(quick)[-20:], np.sort(exact)[-20:], rtol=1e-4)


def test_a_large_pool_is_encoded_only_where_it_is_read(monkeypatch):
    x, y = make_moons(5000, noise=0.1, random_state=0)
    monkeypatch.setattr("ital_jax.models._default._model.LARGE_POOL", 1000)
    monkeypatch.setattr("ital_jax.models._default._model._SAMPLE", 800)
    learner = Learner(x, model=models.Manifold(nodes=256), candidates=500)
    learner.tell(range(40), y[:40])
    learner.ask(5)
    assert learner._fitting.fitted().pool._is_encoded.sum() <= 800 + 500 + 40
    assert_allclose(learner.predict_proba(learner.pool), learner.predict_proba(x.copy()), atol=1e-4)


def test_a_state_from_init_has_the_shapes_that_scan_needs():
    state = loop.init(jax.random.key(0), None, None, POOL, capacity=200)
    told = jax.eval_shape(lambda state: loop.tell(state, np.array([0]), np.array([1])), state)
    assert jax.tree.map(np.shape, told.fitted) == jax.tree.map(np.shape, state.fitted)
