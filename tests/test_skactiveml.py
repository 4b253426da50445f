import numpy as np
import pytest

from ital_jax import Learner
from ital_jax.integrations.skactiveml import ItalStrategy

POOL = np.random.default_rng(0).normal(size=(60, 2))


def picks(random_state):
    strategy = ItalStrategy(criterion="random", model="gp", random_state=random_state)
    rows = strategy.query(POOL, np.full(60, np.nan), batch_size=5).tolist()
    assert strategy.get_params()["random_state"] is random_state
    return rows


@pytest.mark.parametrize("form", [int, np.int64, np.uint32, np.random.RandomState, np.random.default_rng])
def test_each_form_of_random_state_decides_the_picks(form):
    assert picks(form(1)) == picks(form(1)) != picks(form(2)) != picks(form(2**32 - 1))


def test_an_integer_is_the_learners_seed():
    assert picks(np.int64(3)) == Learner(POOL, model="gp", criterion="random", seed=3).ask(5).tolist()


def test_none_draws_from_numpys_global_state():
    np.random.seed(1)
    first, second = picks(None), picks(None)
    np.random.seed(1)
    assert picks(None) == first != second


def test_a_new_random_state_takes_effect():
    strategy, y = ItalStrategy(criterion="random", model="gp", random_state=1), np.full(60, np.nan)
    strategy.query(POOL, y)
    assert strategy.set_params(random_state=2).query(POOL, y, batch_size=5).tolist() == picks(2)
