"""scikit-learn's estimators and pipelines as models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray
from sklearn import ensemble
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import check_array

from ital_jax._checks import check_count
from ital_jax._eager import take_rows
from ital_jax.models._answers import Answers, Points
from ital_jax.models._base import Given, Model
from ital_jax.models._choice import class_probabilities

_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_BAGS = (ensemble.BaggingClassifier, ensemble.BaggingRegressor)
_LEAST_PROBABILITY = 1e-9  # A tree's probabilities are 0 or 1, and a score may divide by them.
_FEWEST_LABELS = 2
_LEAST_NOISE = 1e-6  # as a share of the labels' variance


class Member(NamedTuple):
    """One posterior sample: an estimator, the labelled rows that it was fitted to, and the columns that it reads."""

    estimator: Any
    rows: Int[np.ndarray, "rows"]
    columns: Int[np.ndarray, "columns"] | None = None

    def reading(self, features: Any) -> Any:
        return features if self.columns is None else features[:, self.columns]


class Fit:
    """A fitted clone of the user's estimator. Its members are found when they are first needed."""

    def __init__(self, estimator: Any, seed: int, answers: Answers, refits: int) -> None:
        self.x, self.y, self.seed, self.refits = _rows(answers.x), answers.y, seed, refits
        self.outputs = answers.outputs
        self.estimator = self.last_step = _clone(estimator, seed).fit(self.x, self.y)
        self.transforms: list[Callable] = []
        while isinstance(self.last_step, Pipeline):
            self.transforms += [self.last_step[:-1].transform] if len(self.last_step) > 1 else []
            self.last_step = self.last_step[-1]

    def features(self, x: Any) -> Any:
        """`x` as the members take it. A pipeline's transformers run once for all of them."""
        for transform in self.transforms:
            x = transform(x)
        if isinstance(self.last_step, _FORESTS + _BAGS):  # They fit their members to plain arrays.
            return check_array(x, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        return x

    @cached_property
    def members(self) -> list[Member]:
        """An ensemble's own members, or else refits of the last step to bootstrap samples of the labelled rows."""
        last = self.last_step
        if isinstance(last, _FORESTS):
            return list(map(Member, last.estimators_, last.estimators_samples_))
        if isinstance(last, _BAGS):
            return list(map(Member, last.estimators_, last.estimators_samples_, last.estimators_features_))
        features, random = self.features(self.x), np.random.default_rng(self.seed)
        # Each refit has one more row of each class, so that it has them all.
        classes = [np.flatnonzero(self.y == label) for label in np.unique(self.y)] if is_classifier(last) else []
        count = len(self.y)
        draws = (np.array([*map(random.choice, classes), *random.choice(count, count)]) for _ in range(self.refits))
        return [Member(clone(last).fit(take_rows(features, rows), self.y[rows]), rows) for rows in draws]

    def means(self, x: Any) -> Float[np.ndarray, "members points"]:
        """Each member's prediction of a number."""
        features = self.features(x)
        return np.stack([member.estimator.predict(member.reading(features)).ravel() for member in self.members])

    @cached_property
    def noise(self) -> float:
        """The mean squared error of the members that were not fitted to each row, or failing those the variance."""
        unseen = np.stack([np.bincount(member.rows, minlength=len(self.y)) == 0 for member in self.members])
        counts, variance = unseen.sum(0), self.y.var() or 1.0
        errors = ((self.means(self.x) - self.y) * unseen).sum(0)[counts > 0] / counts[counts > 0]
        return max(np.mean(errors**2), _LEAST_NOISE * variance) if len(errors) else variance


@dataclass(frozen=True, eq=False)
class Estimator(Model):
    """A scikit-learn classifier, regressor or pipeline. A clone is fitted to the rows as the user has them.

    The prediction is the estimator's own. The samples are the members of a forest or a bag, and otherwise bootstrap
    refits of the last step. In a regression, each sample's variance is the out-of-bag error.

    Attributes:
        estimator: It is never changed. In the clone, a `random_state` of None is drawn from the key, and encoders
            accept categories that no labelled row has.
        refits: How many bootstrap refits are made in a round whose criterion reads samples.
    """

    estimator: Any
    refits: int = 20
    candidates: int | None = 4096
    criterion: str = "epig"

    keeps_numbers = True
    takes_given = True

    def __post_init__(self) -> None:
        check_count("refits", self.refits, 2)
        if not (is_classifier(self.estimator) or is_regressor(self.estimator)):
            raise ValueError(f"{type(self.estimator).__name__} is neither a classifier nor a regressor")

    @property
    def tasks(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("classification",) if is_classifier(self.estimator) else ("regression",)

    @property
    def starts_cold(self) -> tuple[str, ...]:  # type: ignore[override]
        return () if is_classifier(self.estimator) else ("random",)  # A regressor can predict from one label.

    @property
    def fewest_labels(self) -> int:  # type: ignore[override]
        settings = self.estimator.get_params().items()
        return max([_FEWEST_LABELS, *(value for name, value in settings if name.endswith("n_neighbors") and value)])

    def fit(self, key: PRNGKeyArray, answers: Answers) -> Fit | None:
        answers, seed = answers.relevant(), int(jax.random.bits(key, dtype=np.uint32))
        return Fit(self.estimator, seed, answers, self.refits) if len(answers.y) else None

    def log_probs(self, state: Fit, x: Points) -> Any:
        return _log_probs(state.estimator, _rows(x), np.unique(state.y), state)

    def mean(self, state: Fit, x: Points) -> Float[np.ndarray, "points"]:
        return state.estimator.predict(_rows(x)).ravel()

    def samples(self, key: PRNGKeyArray, state: Fit, x: Points) -> Any:
        if not is_classifier(self.estimator):
            means = state.means(_rows(x))
            return np.stack([means, np.full(means.shape, state.noise)], -1).astype(np.float32)
        features, classes = state.features(_rows(x)), np.unique(state.y)
        # An ensemble's members know each class by its place in the ensemble's list.
        codes = classes if isinstance(state.last_step, _FORESTS + _BAGS) else np.arange(classes.max() + 1)
        return np.stack(
            [
                _log_probs(
                    member.estimator, member.reading(features), codes[member.estimator.classes_.astype(int)], state
                )
                for member in state.members
            ]
        )


def _log_probs(classifier: Any, x: Any, codes: Int[np.ndarray, "classes"], fit: Fit) -> Float[np.ndarray, "points c"]:
    """One column for each output, of which the classifier fills `codes`. Only a class with no label has `-inf`."""
    probs = class_probabilities(classifier, x)
    result = np.full((len(probs), max(fit.outputs, fit.y.max() + 1, 2)), -np.inf, np.float32)
    result[:, np.unique(fit.y)] = np.log(_LEAST_PROBABILITY)
    result[:, codes] = np.log(np.maximum(probs, _LEAST_PROBABILITY))
    return result


def _rows(x: Points) -> Any:
    return x.rows if isinstance(x, Given) else x


def _clone(estimator: Any, seed: int) -> Any:
    """An unfitted copy that is seeded, has one score for each class, and accepts categories that are new to it."""
    estimator = clone(estimator)
    settings = estimator.get_params()
    for part in settings.values():
        if isinstance(part, OneHotEncoder) and part.handle_unknown == "error":
            part.set_params(handle_unknown="ignore")
        if isinstance(part, OrdinalEncoder) and part.handle_unknown == "error":
            part.set_params(handle_unknown="use_encoded_value", unknown_value=-1)
    seeds = {name: seed for name, value in settings.items() if name.endswith("random_state") and value is None}
    shapes = {name: "ovr" for name in settings if name.endswith("decision_function_shape")}
    return estimator.set_params(**seeds, **shapes)
