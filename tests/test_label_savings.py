"""The measure of the label benchmarks, on curves whose saving is known, and the peers' lazy MaxHerding."""

import numpy as np
import pytest

from experiments.labels.savings import saving
from experiments.labels.table_peer_picks import max_herding
from experiments.labels.table_tasks import SCHEDULE

LINE = np.tile(np.array(SCHEDULE, float), (3, 1))


def test_the_saving_is_against_the_best_peer_and_interpolates_between_rounds():
    found = saving(3 * LINE, {"weak": LINE / 2, "strong": LINE}, 20)
    assert found.peer == "strong" and found[:3] == pytest.approx((3, 3, 3))


def test_a_level_that_we_never_reach_counts_against_us():
    assert saving(LINE / 8, {"peer": LINE}, 20).factor == pytest.approx(1 / 8)


def test_a_curve_saves_nothing_against_itself_even_if_it_is_flat_and_noisy():
    curves = np.minimum(LINE, 60) + np.random.default_rng(0).normal(size=LINE.shape)
    assert saving(curves, {"peer": curves}, 20)[:3] == pytest.approx((1, 1, 1))


@pytest.mark.parametrize("ours", [LINE[:2], LINE[:, 1:], LINE * np.nan])
def test_curves_that_cannot_be_paired_are_refused(ours):
    with pytest.raises(ValueError, match="must be finite, with the shape"):
        saving(ours, {"peer": LINE})


def test_lazy_max_herding_picks_what_the_plain_greedy_loop_does():
    x = np.random.default_rng(0).normal(size=(80, 3))
    kernel, picks = np.exp(-((x[:, None] - x) ** 2).sum(-1)), []
    for _ in range(10):
        picks.append(np.argmax([kernel[[*picks, row]].max(0).sum() for row in range(len(x))]))
    assert max_herding(x @ x.T, 10).tolist() == picks
