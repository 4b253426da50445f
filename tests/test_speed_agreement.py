"""The check by which the speed grid knows that we and the peer computed the same thing."""

import numpy as np
import pytest

from experiments.speed.grid_common import close

RANDOM = np.random.default_rng(0)
SCORES = {
    "ordinary": RANDOM.uniform(0, 1, 200),
    "tiny": RANDOM.uniform(0, 1e-5, 200),
    "mostly zero": np.where(np.arange(200) % 10, 0, 0.3),
}


@pytest.mark.parametrize("kind", SCORES)
def test_scores_that_differ_by_rounding_agree(kind):
    close(np.float32(SCORES[kind] * 1.0001), SCORES[kind][:100])


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("factor", [0, -1, 2, np.nan])
def test_zero_negated_doubled_and_missing_scores_disagree(kind, factor):
    with pytest.raises(AssertionError, match="error is"):
        close(factor * SCORES[kind], SCORES[kind])
