"""Users' own estimators, modules and functions as models."""

import pickle
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from flax import nnx
from scipy import sparse
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from ital_jax import Learner, loop, models, nets

Y = np.arange(60) % 3
X = (np.random.default_rng(0).normal(size=(60, 4)) + 4 * np.eye(4)[Y]).astype(np.float32)
KEY = jax.random.key(0)


def told(model, pool=X, labels=Y, count=12, **options):
    learner = Learner(pool, model=model, **options)
    learner.tell(range(count), labels[:count])
    return learner


def test_a_pipeline_reads_the_users_frame_and_is_not_changed():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(place=["north", "south"] * 25 + ["west"] * 10)
    frame.loc[[3, 40], "a"] = np.nan

    def pipeline(**options):
        columns = make_column_transformer((SimpleImputer(), list("abcd")), (OneHotEncoder(**options), ["place"]))
        return make_pipeline(columns, LogisticRegression())

    mine = pipeline()
    before, learner = pickle.dumps(mine), told(mine, frame)
    assert min(learner.ask()) >= 12  # No labelled row is from the west.
    expected = pipeline(handle_unknown="ignore").fit(frame[:12], Y[:12]).predict_proba(frame)
    np.testing.assert_allclose(learner.predict_proba(frame), expected, atol=1e-5)
    assert pickle.dumps(mine) == before


def test_texts_and_sparse_rows_reach_the_estimator():
    texts, labels = [f"{word} thing{i}" for i in range(30) for word in ("good", "bad")], ["yes", "no"] * 30
    learner = told(make_pipeline(TfidfVectorizer(), LogisticRegression()), texts, labels)
    assert learner.predict(["bad news", "good news"]).tolist() == ["no", "yes"]
    assert np.isfinite(learner.score(learner.ask())).all()
    learner = told(LogisticRegression(), sparse.csr_array(X))
    assert (learner.predict(sparse.csr_array(X)) == Y).mean() > 0.9
    assert np.isfinite(learner.score(learner.ask())).all()


@pytest.mark.parametrize(
    "last",
    [RandomForestClassifier(8, random_state=0), BaggingClassifier(max_features=2, max_samples=3, random_state=0)],
)
def test_an_ensembles_samples_are_its_members(last):
    pipeline, labels = make_pipeline(StandardScaler(), last), np.array([0, 2, 5])[Y]
    learner = told(pipeline, labels=labels)
    samples = np.exp(learner.posterior.samples(KEY, X))
    assert len(samples) == last.n_estimators
    np.testing.assert_allclose(samples.mean(0), clone(pipeline).fit(X[:12], labels[:12]).predict_proba(X), atol=1e-5)
    assert np.isfinite(learner.score(range(60))).all()


def test_an_estimator_is_fitted_once_a_round_and_refitted_only_for_samples():
    fits = []

    class Counted(LogisticRegression):
        def fit(self, x, y):
            fits.append(set(y))
            return super().fit(x, y)

    for criterion, expected in (("coreset", 1), ("epig", 1 + 5)):
        fits.clear()
        learner = told(models.Estimator(Counted(), refits=5), count=4, criterion=criterion)
        learner.ask(), learner.ask(), learner.predict(X)
        assert fits == [{0, 1, 2}] * expected


@pytest.mark.filterwarnings("error:the posterior samples")
@pytest.mark.parametrize("estimator", [SVC(), KNeighborsClassifier()])
def test_a_run_starts_from_no_labels(estimator):
    learner = Learner(X, model=estimator, classes=[0, 1, 2])  # Tied votes go to the first class.
    for _ in range(7):
        rows = learner.ask()
        learner.tell(rows, Y[rows])
    rows = list(learner.answers)
    assert (learner.predict(X) == clone(estimator).fit(X[rows], Y[rows]).predict(X)).mean() > 0.95


def test_a_regressor_makes_a_regression_whose_noise_is_out_of_bag():
    y = X[:, 0] + np.random.default_rng(1).normal(size=60) / 2
    learner = Learner(X, model=RandomForestRegressor(8))
    for _ in range(3):
        rows = learner.ask()
        learner.tell(rows, y[rows])
        assert np.isfinite(learner.predict(X)).all()
    forest = RandomForestRegressor(30, random_state=0, oob_score=True)
    noise = told(forest, labels=y, count=50).posterior.samples(KEY, X)[0, 0, 1]
    assert noise == pytest.approx(np.mean((forest.fit(X[:50], y[:50]).oob_prediction_ - y[:50]) ** 2), rel=1e-4)
    assert 0.15 < told(LinearRegression(), labels=y, count=50).posterior.samples(KEY, X)[0, 0, 1] < 0.4


def test_the_seed_reaches_an_estimator():
    first, again, other = (told(RandomForestClassifier(5), seed=seed).predict_proba(X) for seed in (0, 0, 1))
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize(("model", "cause"), [(StandardScaler(), "neither"), (SVC, r"instance, such as SVC\(\)")])
def test_what_is_no_predictor_is_refused(model, cause):
    with pytest.raises(ValueError, match=cause):
        Learner(X, model=model)


def centroids(key, x_labelled, y):
    means = np.stack([x_labelled[y == label].mean(0) for label in range(y.max() + 1)])
    means = means + np.asarray(jax.random.normal(key, (20, *means.shape))) / 2
    return lambda x: log_softmax(-((x[:, None] - means[:, None]) ** 2).sum(3) / 8, 2)


def test_how_often_a_function_is_called():
    calls = []

    def fits_once(key, x_labelled, y):
        calls.append(key)
        return centroids(key, x_labelled, y)

    def calls_in_two_rounds(model):
        learner, counts = told(model), []
        for _ in range(2):
            calls.clear()
            rows = learner.ask()
            learner.tell(rows, Y[rows])
            counts.append(len(calls))
        return counts

    assert calls_in_two_rounds(fits_once) == [1, 1]
    # For the target and the pool, and at first twice more to check that a key gives the same models.
    assert calls_in_two_rounds(lambda key, x_labelled, y, x: fits_once(key, x_labelled, y)(x)) == [4, 2]


def test_a_torch_module_is_trained_as_a_copy_with_shared_masks():
    torch = pytest.importorskip("torch")

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.body = torch.nn.Sequential(torch.nn.Linear(4, 32), torch.nn.BatchNorm1d(32), torch.nn.Dropout(0.2))
            self.head = torch.nn.LazyLinear(5)

        def forward(self, x):
            return self.head(torch.nn.functional.dropout(self.body(x).relu(), 0.2, self.training))

    torch.manual_seed(0)
    net = Net()
    weights, random_state = net.body[0].weight.clone(), torch.get_rng_state()
    learner = told(net)
    assert min(learner.ask()) >= 12 and (learner.predict(X) == Y).mean() > 0.9
    samples = learner.posterior.samples(KEY, np.tile(X, (10, 1)))  # more than one block
    np.testing.assert_allclose(samples[:, :60], samples[:, -60:], atol=1e-4)
    assert samples.shape == (100, 600, 3) and samples.std(0).min() > 0
    assert torch.equal(net.body[0].weight, weights) and torch.equal(torch.get_rng_state(), random_state)
    models.check_model(models.Torch(net, steps=5, epochs=1, draws=4))
    with pytest.raises(ValueError, match="outputs for 2 classes, but there are 3"):
        told(torch.nn.Linear(4, 1)).ask()


class NNX(nnx.Module):
    def __init__(self, rngs):
        self.first, self.norm = nnx.Linear(4, 16, rngs=rngs), nnx.BatchNorm(16, momentum=0.9, rngs=rngs)
        self.dropout, self.last = nnx.Dropout(0.2, rngs=rngs), nnx.Linear(16, 3, rngs=rngs)

    def __call__(self, x):
        return self.last(self.dropout(nnx.relu(self.norm(self.first(x)))))


def test_an_nnx_module_keeps_its_weights_and_is_trained_in_a_traced_run():
    net = NNX(nnx.Rngs(0))
    net.eval()
    before, linen = jax.nn.log_softmax(net(X)), models.as_linen(net)
    np.testing.assert_allclose(nets.log_probs(linen, linen.init(KEY, X), X), before, atol=1e-2)

    def run(key):
        posterior = loop.run(key, net, "bald", X, None, Y, calls=13, initial=np.arange(12)).posterior
        return posterior.log_probs(X), posterior.samples(key, np.tile(X[:1], (2, 1))), posterior.state.inner.members[0]

    log_probs, samples, trained = jax.jit(run)(KEY)
    assert (log_probs.argmax(1) == Y).mean() > 0.8
    np.testing.assert_allclose(samples[:, 0], samples[:, 1], atol=1e-4)
    assert samples.std(0).min() > 0 and abs(trained.variables["batch_stats"]["statistics"][0]).max() > 0.1
    np.testing.assert_array_equal(jax.nn.log_softmax(net(X)), before)


def test_optional_libraries_are_imported_only_for_their_own_models():
    code = "import sys, ital_jax.models as m; m.resolve('gp'); print({'torch', 'flax.nnx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
