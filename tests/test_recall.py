import jax
import numpy as np
import pytest
from scipy.stats import hypergeom

from ital_jax.estimates import recall_p_value


def by_enumeration(found, size, recall):
    hidden = next(more for more in range(1, 10**4) if found.sum() / (found.sum() + more) < recall - 1e-12)
    stretches = [found[start:] for start in range(len(found)) if found[start:].sum() <= 20]
    hits, lengths = np.array([[part.sum(), len(part)] for part in stretches]).T
    chances = hypergeom.cdf(hits, size - len(found) + lengths, hidden + hits, lengths)
    return min(chances.min() * (2 + 0.6 * hidden), 1)


@pytest.mark.parametrize(("size", "recall"), [(420, 0.95), (500, 0.95), (900, 0.8), (1000, 0.7)])
def test_it_is_the_corrected_hypergeometric_tail(size, recall):
    found = np.random.default_rng(size).random(400) < 0.8 * np.exp(-np.arange(400) / 50)
    expected = by_enumeration(found, size, recall)
    assert expected < 1
    assert recall_p_value(found, size, recall) == pytest.approx(expected, rel=1e-6)
    assert jax.jit(recall_p_value)(found, size, recall) == pytest.approx(expected, rel=1e-2)


def test_the_edges():
    assert recall_p_value(np.zeros(0, bool), 100) == 1
    assert recall_p_value(np.zeros(90, bool), 100) == pytest.approx(0.1 * 2.6)
    assert recall_p_value(np.zeros(100, bool), 100) == 0
    assert recall_p_value(np.ones(100, bool), 100) == 0
    assert recall_p_value(np.ones(50, bool), 100) == 1


def stop(random, positives, hidden_share, batch, size=2000):
    """The recall and the labels at the first p < 0.05. A share of the class is ranked no better than chance."""
    is_positive = np.arange(size) < positives
    is_easy = is_positive & (np.arange(size) >= hidden_share * positives)
    found = is_positive[np.argsort(-random.normal(3 * is_easy))]
    recalls = found.cumsum() / positives
    for count in range(batch, size + batch, batch):
        # Below a recall of 75%, a stop is far too rare to count, and the looks are most of the time.
        if (recall := recalls[min(count, size) - 1]) >= 0.75 and recall_p_value(found[:count], size) < 0.05:
            return recall, count


@pytest.mark.parametrize(("positives", "hidden_share"), [(19, 1), (299, 1), (199, 0.15)])
def test_repeated_looks_miss_the_recall_in_at_most_5_percent(positives, hidden_share):
    random = np.random.default_rng(0)
    recalls = np.array([stop(random, positives, hidden_share, 10, size=1000)[0] for _ in range(150)])
    assert (recalls < 0.95).mean() <= 0.05


def test_a_good_ranker_stops_early():
    recall, count = stop(np.random.default_rng(0), 200, 0, 10)
    assert recall >= 0.95
    assert count < 1200
