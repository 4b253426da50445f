import jax
import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from ital_jax import IRRELEVANT, Learner, estimates, likelihoods
from ital_jax.learner import Audit

SIZE = 1500
ABC = likelihoods.Classes().including(["a", "b", "c"])


def population(beliefs):
    """The model knows `a` and `b`. Of the rows, 8% are of a third class, and 20% are irrelevant."""
    random = np.random.default_rng(0)
    guesses, chance = random.choice(["a", "b"], SIZE, p=[0.8, 0.2]), random.beta(0.3, 2.5, SIZE).clip(0, 0.5)
    truth = np.where(random.random(SIZE) < chance, np.where(guesses == "a", "b", "a"), guesses).astype(object)
    truth[random.random(SIZE) < 0.08], truth[random.random(SIZE) < 0.2] = "c", IRRELEVANT
    doubts = {"calibrated": chance, "overconfident": chance / 50, "wrong": np.where(guesses == truth, 0.5, 0.0)}
    relevance = np.where(truth == IRRELEVANT, 1, 0.02) if beliefs == "wrong" else np.full(SIZE, 0.8)
    return guesses, doubts[beliefs], relevance, truth


def true_figures(guesses, truth):
    guesses, truth = guesses[truth != IRRELEVANT], truth[truth != IRRELEVANT]
    figures = {("c", "recall"): 0.0} | {(name, "share"): np.mean(truth == name) for name in "abc"}
    for name in "ab":
        figures[name, "precision"] = np.mean(truth[guesses == name] == name)
        figures[name, "recall"] = np.mean(guesses[truth == name] == name)
    return np.mean(guesses == truth), figures


def draw(seed, guesses, doubts, relevance, most):
    known = likelihoods.Classes().including(["a", "b"])
    return Audit.draw(jax.random.key(seed), known, guesses.tolist(), doubts, relevance, most)


def coverage(beliefs, sizes, draws):
    guesses, doubts, relevance, truth = population(beliefs)
    (accuracy, figures), covered = true_figures(guesses, truth), []
    for seed in range(draws):
        audit = draw(seed, guesses, doubts, relevance, max(sizes))
        for size in sizes:
            report = audit.report({d.row: truth[d.row] for d in audit.draws[:size]}, ABC)
            ends = report.classes.to_dict()
            covered.append(report.accuracy.low <= accuracy <= report.accuracy.high)
            covered += [ends[f"{f}_low"][c] <= value <= ends[f"{f}_high"][c] for (c, f), value in figures.items()]
    return np.reshape(covered, (draws, len(sizes), -1)).mean(0)


@pytest.mark.parametrize("beliefs", ["calibrated", "overconfident", "wrong"])
def test_every_figure_is_covered_whatever_the_model_believes(beliefs):
    covered = coverage(beliefs, (30, 300), 150)
    assert covered.mean() >= 0.94
    assert covered.min() >= 0.9  # One figure's coverage has a standard error of 2 points here.


def test_a_census_is_exact():
    guesses, doubts, relevance, truth = population("wrong")
    accuracy, figures = true_figures(guesses, truth)
    report = draw(0, guesses, doubts, relevance, SIZE).report(dict(enumerate(truth)), ABC)
    assert report.accuracy == pytest.approx((accuracy,) * 3)
    for (name, figure), value in figures.items():
        assert report.classes.loc[name].filter(like=figure).tolist() == pytest.approx([value] * 3, abs=1e-9)


def test_under_jit_the_intervals_cover_and_are_narrower_than_a_uniform_samples():
    random = np.random.default_rng(1)
    doubts = random.beta(0.3, 2.5, 3000).clip(1e-3, 0.5)
    right, errors = 1.0 * (random.random(3000) > doubts), random.standard_t(6, 3000) ** 2
    spread = np.sqrt(doubts * (1 - doubts))

    def audit(key):
        sample = estimates.priority_sample(key, 0.7 + 0.3 * spread / spread.mean(), 400)
        is_right, belief, error = jax.numpy.array([right, 1 - doubts, errors])[:, sample.rows]
        whole, chances = np.ones(400), sample.chances(400)
        share = estimates.audited_share(is_right, whole, (belief, whole), ((1 - doubts).sum(), 3000), chances)
        return share, estimates.audited_mean(error, whole, chances)

    share, mean = jax.jit(jax.vmap(audit))(jax.random.split(jax.random.key(0), 600))
    for interval, value in ((share, right.mean()), (mean, errors.mean())):
        assert np.mean((interval.low <= value) & (value <= interval.high)) >= 0.93
    uniform = estimates.wilson(right.mean(), 1.5 * 400)
    assert np.mean(share.high - share.low) < uniform.high - uniform.low


@pytest.mark.parametrize("power", [1, -1])
def test_the_rmse_is_covered_when_the_variances_are_right_or_inverted(power):
    random, numbers = np.random.default_rng(2), likelihoods.Numbers()
    variances = random.lognormal(0, 0.7, 500)
    truth, covered = random.normal(0, np.sqrt(variances)), []
    for seed in range(300):
        audit = Audit.draw(jax.random.key(seed), numbers, [0.0] * 500, variances**power, most=40)
        _, low, high = audit.report(dict(enumerate(truth)), numbers).rmse
        covered.append(low <= np.sqrt(np.mean(truth**2)) <= high)
    assert np.mean(covered) >= 0.93


def test_the_frozen_model_is_judged_and_the_audit_is_saved(tmp_path):
    random = np.random.default_rng(0)
    pool, truth, model = random.normal(size=(90, 2)), random.choice(["a", "b"], 90), KNeighborsClassifier(1)
    learner = Learner(pool, model=model, criterion="margin")
    learner.tell(range(20), truth[:20])
    accuracy = np.mean(learner.predict(pool[20:]) == truth[20:])
    first = learner.ask(30, audit=True)
    learner.tell(first, truth[first])
    learner.save(tmp_path / "learner.json")
    loaded = Learner.load(tmp_path / "learner.json", pool, model=model)
    assert loaded.audit().accuracy == learner.audit().accuracy
    rest = loaded.ask(100, audit=True)
    assert rest.tolist() == learner.ask(100, audit=True).tolist()
    loaded.tell(rest, truth[rest])
    assert (loaded.predict(pool) == truth).all()  # It has learnt the audited rows by heart, which must not count.
    assert loaded.audit()[:2] == (70, 20)
    assert loaded.audit().accuracy == pytest.approx((accuracy,) * 3)
