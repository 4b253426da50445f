"""Files that release 0.1.0 wrote open whole."""

import shutil

import pandas as pd
import pytest
from released.write import FOLDER, LEARNERS, SWEEP

from ital_jax import Learner, sweeps


@pytest.mark.parametrize("name", LEARNERS)
def test_a_saved_learner_opens_and_can_be_saved_again(name, tmp_path):
    pool, target, settings, answers = LEARNERS[name]
    Learner.load(FOLDER / f"learner-{name}.json", pool, target).save(tmp_path / "again.json")
    for path in (FOLDER / f"learner-{name}.json", tmp_path / "again.json"):
        learner = Learner.load(path, pool, target)
        assert list(learner.answers.items()) == list(answers.items())
        assert all(getattr(learner, key) == value for key, value in settings.items() if key != "model")
        assert learner.regression == (name == "linear")


def test_floats_that_were_told_as_classes_stay_classes():
    pool = LEARNERS["float-classes"][0]
    learner = Learner.load(FOLDER / "learner-float-classes.json", pool)
    assert learner.classes == [2.5, 0.5, 1.0]
    learner.tell([1], [2.5])
    assert set(learner.predict(pool)) <= {2.5, 0.5, 1.0}


def test_a_sweep_is_reported_but_not_resumed(ital, tmp_path):
    folder = shutil.copytree(FOLDER / "sweep", tmp_path / "sweep")
    stored = {path: path.read_bytes() for path in folder.rglob("*.*")}
    assert sweeps.read_settings(folder) == SWEEP
    with pytest.raises(ValueError, match="made by other code"):
        sweeps.run(SWEEP, folder)
    assert {path: path.read_bytes() for path in stored} == stored
    (folder / "curves.csv").unlink()
    result = ital("report", folder)
    assert (result.returncode, "made by other code" in result.stderr) == (0, True)
    pd.testing.assert_frame_equal(pd.read_csv(folder / "curves.csv"), pd.read_csv(FOLDER / "sweep" / "curves.csv"))
