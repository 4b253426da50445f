"""What `Learner` takes, and what it keeps."""

import json

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import log_softmax
from skactiveml.utils import MISSING_LABEL, call_func
from test_learner import ANSWERS, POOL, TARGET, X_TEST, Y_TEST, Hyperplanes, Y, told

from ital_jax import IRRELEVANT, SKIP, Learner, simulate
from ital_jax.integrations.skactiveml import ItalStrategy


def test_a_frame_is_read_by_position_and_by_column_name():
    frame = pd.DataFrame(POOL, columns=list("abcd"), index=np.arange(400)[::-1] + 1000).assign(id=np.arange(400) * 7)
    target = pd.DataFrame(TARGET, columns=list("ABCD")).iloc[:, ::-1]
    assert_array_equal(Learner(frame, target).ask(3), Learner(POOL, TARGET).ask(3))
    with pytest.raises(ValueError, match="lacks these columns of the pool: d"):
        Learner(frame, target.drop(columns="D"))


@pytest.mark.parametrize("padding", [0, 2000])
def test_sparse_matrices(padding):
    pool, target, test = (
        sparse.hstack([sparse.csr_array(x), sparse.csr_array((len(x), padding))]) for x in (POOL, TARGET, X_TEST)
    )
    assert simulate(Learner(pool, target), ANSWERS, test, Y_TEST, 10)["accuracy"].iloc[-1] > 0.9


def softmax_regression(x, y=None):
    weights = numpyro.sample("weights", dist.Normal(0, 1).expand([4, 3]).to_event())
    numpyro.sample("y", dist.Categorical(logits=numpyro.deterministic("logits", x @ weights)), obs=y)


def noisy_centroids(key, x_labelled, y, x):
    centres = np.stack([x_labelled[y == c].mean(0) for c in range(y.max() + 1)], 1)
    return jax.nn.log_softmax(x @ (centres + jax.random.normal(key, (20, *centres.shape))) / 5)


@pytest.mark.parametrize("model", [softmax_regression, noisy_centroids])
def test_a_numpyro_model_or_a_function(model):
    assert simulate(told(3, model=model), ANSWERS, X_TEST, Y_TEST, 6)["accuracy"].iloc[-1] > 0.9


def test_masks_drawn_for_each_example_are_refused():
    def unshared(key, x_labelled, y, x):
        return log_softmax((x * np.random.default_rng(0).integers(2, size=(9, *x.shape)))[..., :3], -1)

    with pytest.raises(ValueError, match="not the same models"):
        told(3, model=unshared).ask()


def test_skipping_correcting_and_leaving_out():
    learner = told(4, model=None)
    before, best = learner.predict_proba(X_TEST), learner.ask()
    assert learner.ask(exclude=best) != best
    learner.tell(best, SKIP)
    assert best[0] not in learner.ask(396)
    assert_array_equal(learner.predict_proba(X_TEST), before)
    learner.tell(0, "yak")
    assert learner.predict(POOL[[4]]) == ["yak"]
    learner.forget(best)
    assert best[0] in learner.ask(396)


def test_limits_leave_the_learner_as_it_was():
    learner = Learner(np.arange(100_001.0)[:, None])
    for labels, message in ((np.arange(1001), "1,000 classes"), (np.zeros(100_001), "100,000 answers")):
        with pytest.raises(ValueError, match=message):
            learner.tell(range(len(labels)), labels)
    assert learner.answers == {}
    with pytest.raises(ValueError, match="the limit is"):
        Learner(np.broadcast_to(0.0, (2**21, 2**10)))


def test_save_and_load(tmp_path):
    learner, path = Learner(POOL, TARGET, seed=3), tmp_path / "learner.json"
    learner.tell([9, 2, 3, 4, 0, 7], ["irrelevant", 7, IRRELEVANT, SKIP, "é", 2.0])
    learner.save(path)
    loaded = Learner.load(path, POOL, TARGET)
    assert list(loaded.answers.items()) == list(learner.answers.items())
    assert_array_equal(loaded.ask(3), learner.ask(3))
    for arguments, message in (((POOL[::-1], TARGET), "another pool"), ((POOL,), "with a target")):
        with pytest.raises(ValueError, match=message):
            Learner.load(path, *arguments)
    told(3, model=Hyperplanes()).save(path)
    with pytest.raises(ValueError, match="your own model"):
        Learner.load(path, POOL, TARGET)


def test_format_version_1_opens(tmp_path):
    record = {
        "format": "ital learner",
        "version": 1,
        "pool": "a666c95f0822c64e01580063e9bb27c629d4d0534e3163a9611738599f97df2a",
        "target": None,
        "settings": {"model": None, "criterion": "ual", "candidates": 50000, "joint": True, "seed": 0},
        "answers": [{"row": 1, "label": "a"}, {"row": 0, "answer": "skip"}],
    }
    (tmp_path / "learner.json").write_text(json.dumps(record))
    assert Learner.load(tmp_path / "learner.json", np.eye(2)).answers == {1: "a", 0: SKIP}


def test_the_strategy_in_the_loop_of_scikit_activeml():
    strategy, y = ItalStrategy(target=TARGET, irrelevant_label=3, random_state=0), np.full(400, MISSING_LABEL)
    for _ in range(3):
        rows, utilities = call_func(strategy.query, X=POOL, y=y, clf=None, batch_size=2, return_utilities=True)
        assert_allclose(np.nanargmax(utilities, 1), rows)
        assert np.isnan(y[rows]).all()
        y[rows] = Y[rows]
    assert set(y[~np.isnan(y)]) == {0, 1, 2}
    free = np.flatnonzero(np.isnan(y))[:5]
    assert strategy.query(POOL, y, candidates=free)[0] in free


@pytest.mark.parametrize("labels", [[0, 1], [1, 0], [True, False]])
def test_a_users_likelihood_gets_0_and_1_as_they_were_told(labels):
    def rising(key, x_labelled, y, x):
        """It knows that the label 1 goes with a large x."""
        assert y.tolist() == labels
        return log_softmax(np.arange(1, 4)[:, None, None] * x * [0, 1], -1)

    learner = Learner(np.array([[-1.0], [1.0], [0.5]]), model=rising)
    learner.tell([int(label) for label in labels], labels)
    assert learner.predict(np.array([[-2.0], [2.0]])).tolist() == [0, 1]


def test_a_users_likelihood_gets_whole_numbers_as_told_when_one_is_missing():
    def by_place(key, x_labelled, y, x):
        """It knows that the label is the place of the largest feature."""
        assert y.tolist() == [2, 0]
        return log_softmax(np.arange(1, 4)[:, None, None] * x[:, :3], -1)

    learner = Learner(POOL, model=by_place)
    learner.tell([2, 0], [2, 0])
    assert learner.predict(POOL[[4, 6]]).tolist() == [0, 2]


def test_listed_classes_fix_the_columns_and_refuse_other_labels():
    frame = pd.DataFrame(POOL, columns=list("abcd"))
    learner = Learner(frame, model="gp", classes=["emu", "cat", "dog"])
    learner.tell(range(6), ANSWERS[:6])
    with pytest.raises(ValueError, match="the classes are 'emu', 'cat', 'dog'"):
        learner.tell([9], ["yak"])
    samples = learner.posterior.samples(jax.random.key(0), frame.iloc[8:11, ::-1])
    assert samples.shape == (100, 3, 3)
    assert np.exp(samples).mean(0).argmax(1).tolist() == [1, 2, 0]
    assert learner.predict_proba(frame[8:11]).argmax(1).tolist() == [1, 2, 0]


def test_a_measurement_is_refused_as_a_class():
    with pytest.raises(ValueError, match='task="regression"'):
        Learner(POOL).tell([0], [0.25])


def test_a_frame_sorted_in_place_does_not_move_the_labels(tmp_path):
    frame, path = pd.DataFrame(POOL, columns=list("abcd")), tmp_path / "learner.json"
    original, learner = frame.copy(), Learner(frame)
    learner.tell([0, 1], ["cat", "dog"])
    frame.iloc[:] = frame.sort_values("a").to_numpy()
    learner.save(path)
    with pytest.raises(ValueError, match="another pool"):
        Learner.load(path, frame)
    assert Learner.load(path, original).answers == {0: "cat", 1: "dog"}


def test_a_saved_learner_names_its_model_and_knows_its_target(tmp_path):
    path = tmp_path / "learner.json"
    Learner(POOL, TARGET, classes=["dog", "cat"]).save(path)
    record = json.loads(path.read_text())
    assert (record["version"], record["settings"]["model"]) == (2, "manifold")
    with pytest.raises(ValueError, match="another target"):
        Learner.load(path, POOL, TARGET + 1)
    assert Learner.load(path, POOL, TARGET + 1, same_target=False).classes == ["dog", "cat"]


def test_each_annotators_answer_is_kept_and_reaches_the_model(tmp_path):
    class Recorder(Hyperplanes):
        def fit(self, key, answers):
            return answers.y.tolist()

    learner = Learner(POOL, model=Recorder(), classes=["cat", "dog"])
    learner.tell([0, 0, 0], ["dog", "dog", "cat"], who=["ann", "bo", "cy"])
    assert learner.answers == {0: "dog"}
    learner.tell(0, "cat", who="bo")
    assert (learner.answers, learner.posterior.state) == ({0: "cat"}, [1, 0, 0])
    learner.forget(0, who="cy")
    learner.save(tmp_path / "learner.json")
    assert Learner.load(tmp_path / "learner.json", POOL, model="gp").log == [(0, "dog", "ann"), (0, "cat", "bo")]


def test_a_column_that_is_left_out_is_named():
    with pytest.warns(UserWarning, match="serial"):
        Learner(pd.DataFrame(POOL, columns=list("abcd")).assign(serial=np.arange(400)))


def test_a_column_that_only_the_labelled_rows_have_is_dropped():
    frame = pd.DataFrame(POOL, columns=list("abcd"))
    plain, leaky = Learner(frame), Learner(frame.assign(verdict=pd.Series(Y[:40] * 1.5)))
    plain.tell(range(40), ANSWERS[:40])
    with pytest.warns(UserWarning, match="verdict"):
        leaky.tell(range(40), ANSWERS[:40])
    assert_array_equal(leaky.predict_proba(frame), plain.predict_proba(frame))
