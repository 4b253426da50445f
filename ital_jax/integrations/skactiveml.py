"""Our criteria as a query strategy of scikit-activeml."""

from numbers import Integral
from typing import Any

import numpy as np
from skactiveml.base import SingleAnnotatorPoolQueryStrategy
from skactiveml.utils import MISSING_LABEL, is_labeled
from sklearn.utils import check_random_state

from ital_jax.learner import IRRELEVANT, Learner

_SEEDS = 2**31  # A `Learner` takes seeds below this.


class ItalStrategy(SingleAnnotatorPoolQueryStrategy):
    """Picks as a `Learner` with this `target`, `model` and `criterion` does. `irrelevant_label` marks such answers.

    An integer `random_state` is the learner's seed. From a `RandomState` or a `Generator`, or from NumPy's global state
    if it is None, one seed is drawn for each pool.
    """

    def __init__(
        self,
        criterion: Any = None,
        model: Any = None,
        target: Any = None,
        irrelevant_label: Any = None,
        missing_label: Any = MISSING_LABEL,
        random_state: Any = None,
    ) -> None:
        self.random_state: Any
        super().__init__(missing_label=missing_label, random_state=random_state)
        self.criterion, self.model, self.target, self.irrelevant_label = criterion, model, target, irrelevant_label

    def query(self, X: Any, y: Any, candidates: Any = None, batch_size: int = 1, return_utilities: bool = False) -> Any:
        """The rows to label, among the unlabelled rows or those listed in `candidates`.

        The utilities are the rows' own scores, except that each pick of a joint batch is raised above the rest.
        """
        X, y, candidates, batch_size, return_utilities = self._validate_data(
            X, y, candidates, batch_size, return_utilities, reset=True
        )
        _, allowed = self._transform_candidates(candidates, X, y, enforce_mapping=True)
        learner, told = self._learner_for(X), np.flatnonzero(is_labeled(y, self.missing_label_))
        learner.forget(list(learner.answers))
        learner.tell(told, [IRRELEVANT if label == self.irrelevant_label else label for label in y[told].tolist()])
        rows = learner.ask(batch_size, exclude=np.setdiff1d(np.arange(len(X)), allowed))
        if not return_utilities:
            return rows
        utilities = np.full((len(rows), len(X)), np.nan)
        utilities[:, allowed] = np.nan_to_num(learner.score(allowed))
        for step, row in enumerate(rows):
            utilities[step, row] = np.nextafter(np.nanmax(utilities[step]), np.inf)
            utilities[step + 1 :, row] = np.nan
        return rows, utilities

    def _learner_for(self, X: np.ndarray) -> Learner:
        """A learner is slow to prepare, so it is kept while the pool and the parameters stay the same."""
        kept = getattr(self, "_kept", None)
        parameters = (self.criterion, self.model, self.target, self.random_state)
        if (
            kept is None
            or not np.array_equal(kept[0], X)
            or any(a is not b for a, b in zip(kept[1], parameters, strict=True))
        ):
            seed = _seed(self.random_state)
            learner = Learner(X, self.target, model=self.model, criterion=self.criterion, seed=seed)
            self._kept = (X.copy(), parameters, learner)
        return self._kept[2]

    def _validate_data(self, *args: Any, **kwargs: Any) -> Any:
        """The base class's checks, which would refuse a `Generator`."""
        given, self.random_state = self.random_state, _for_scikit_learn(self.random_state)
        try:
            return super()._validate_data(*args, **kwargs)
        finally:
            self.random_state = given


def _for_scikit_learn(random_state: Any) -> Any:
    """A `Generator` as a `RandomState` that draws from the same stream, and any other form as it is."""
    is_generator = isinstance(random_state, np.random.Generator)
    return np.random.RandomState(random_state.bit_generator) if is_generator else random_state


def _seed(random_state: Any) -> int:
    if isinstance(random_state, Integral) and 0 <= int(random_state) < _SEEDS:
        return int(random_state)
    return int(check_random_state(_for_scikit_learn(random_state)).randint(_SEEDS))
