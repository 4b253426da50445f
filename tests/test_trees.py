import jax
import numpy as np
from numpy.testing import assert_allclose

from ital_jax import trees

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(256, 3)).astype(np.float32)


def boost(y, count=200):
    return trees.fit(jax.random.key(0), X, np.float32(y)[:, None], count, np.ones(3), trees.squared_error, rounds=30)


def test_the_prediction_is_the_sum_of_the_leaves_that_a_row_reaches():
    fitted = jax.tree.map(np.asarray, boost(X[:, 0] * X[:, 1])[0])
    expected = np.zeros(5)
    for features, thresholds, leaves in zip(*fitted, strict=True):
        for row in range(5):
            node = 0
            while node < len(features):
                node = 2 * node + 1 + (X[row, features[node]] > thresholds[node])
            expected[row] += leaves[node - len(features), 0]
    assert_allclose(trees.predict(fitted, X)[:5, 0], expected, atol=1e-5)


def test_a_threshold_is_learnt_and_padding_is_not():
    step = (X[:, 0] > 0.4) & (X[:, 2] < 0.5)
    fitted, _ = boost(np.where(np.arange(256) < 200, step, 99))
    assert ((trees.predict(fitted, X)[200:, 0] > 0.5) == step[200:]).mean() > 0.94


def test_out_of_fold_predictions_have_not_seen_their_labels():
    noise = RANDOM.normal(size=256)
    fitted, out_of_fold = boost(noise, 256)
    assert np.corrcoef(trees.predict(fitted, X)[:, 0], noise)[0, 1] > 0.6
    assert abs(np.corrcoef(out_of_fold[:, 0], noise)[0, 1]) < 0.2
