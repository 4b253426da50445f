"""The ask/tell state."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from ital_jax import models
from ital_jax._checks import check_count, check_name
from ital_jax.learner._answers import Answer, check_answers, classes_of, codes_of, label_array
from ital_jax.learner._inputs import check_points
from ital_jax.learner._picking import Criterion, Round, Rows, criteria

TARGET_SIZE = 100


class Learner:
    """Says which rows of `pool` to label next, so as to predict well on data like `target`.

    What it asks and predicts depends only on its arguments and on the answers in their order.

    Args:
        pool: The unlabelled examples, `[rows, ...]`. Rows are numbered from 0.
        target: Unlabelled examples of the data that matters. By default, 100 random rows of the pool.
        model: A name from `models.NAMED`, a Linen module, a `models.Model`, or a `models.Regression`.
        criterion: A name from `criteria(model)`, or a function `(pool, target) -> scores` of posterior samples.
        candidates: How many random rows to score in each round. By default the model decides.
        joint: Whether `ask(n)` chooses its rows jointly, where the criterion allows, or takes the `n` best alone.
        seed: The source of all randomness.
    """

    def __init__(
        self,
        pool: Any,
        target: Any = None,
        *,
        model: Any = None,
        criterion: Criterion | None = None,
        candidates: int | None = None,
        joint: bool = True,
        seed: int = 0,
    ) -> None:
        check_count("seed", seed, 0, 2**31 - 1)
        self._pool = check_points("the pool", pool)
        if target is None:
            target = self._pool[np.random.default_rng(seed).permutation(len(self._pool))[:TARGET_SIZE]]
        self._target = check_points("the target", target, self._pool.shape[1:])
        self.model: Any = models.resolve(model, self._pool)
        self.regression = not isinstance(self.model, models.Model)
        self.criterion: Criterion = criterion or getattr(self.model, "criterion", None) or "epig"
        if self.regression or not callable(self.criterion):
            check_name("criterion", self.criterion, criteria(self.model))
        if candidates is not None:
            check_count("candidates", candidates)
        self.candidates: int = candidates or getattr(self.model, "candidates", None) or len(self._pool)
        self.joint, self.seed = joint, seed
        self._answers: dict[int, Hashable] = {}
        self._encoded: tuple[models.Points, models.Points] | None = None
        self._fitted: tuple[list[tuple[int, Hashable]], Any] | None = None

    def __len__(self) -> int:
        """The number of rows in the pool."""
        return len(self._pool)

    @property
    def answers(self) -> dict[int, Hashable]:
        """The answers by row, in the order in which the rows were first told."""
        return dict(self._answers)

    @property
    def classes(self) -> list:
        """The classes in the order in which they appeared, which is that of the columns of `predict_proba`."""
        return [] if self.regression else classes_of(self._answers.values())

    def ask(self, n: int = 1) -> Rows:
        """The `n` rows to label next, best first, or as many as have no answer yet."""
        check_count("n", n, 0)
        answered = np.array(list(self._answers), int)
        free = np.delete(np.arange(len(self)), answered)
        n = min(n, len(free))
        if n == 0:
            return free[:0]
        random = np.random.default_rng([self.seed, len(answered)])
        width = min(max(self.candidates, n), len(self))
        candidates = random.choice(free, min(width, len(free)), replace=False)
        cold = getattr(self.model, "starts_cold", False) and self.criterion == self.model.criterion
        ready = self.regression or cold or len(self.classes) > 1
        state = self._state() if ready and self.criterion != "random" else None
        key = jax.random.key(random.integers(2**31))
        this = Round(key, self._model, state, *self._prepared[:2], answered, candidates, width)
        return this.pick(self.criterion, n, self.joint)

    def tell(self, rows: Any, labels: Any) -> None:
        """Record answers: for each row, its label or `IRRELEVANT`. A new answer replaces the old one."""
        self._answers.update(check_answers(rows, labels, len(self), numeric=self.regression))

    def predict_proba(self, x: Any) -> Float[np.ndarray, "points classes"]:
        """The probability of each of `classes`, for points that are relevant."""
        if self.regression:
            raise ValueError("a regression has no classes; use predict")
        classes = len(self.classes)
        if classes == 0:
            raise ValueError("no row has a class yet, so there is nothing to predict")
        if classes == 1:
            return np.ones((len(self._encode(x)), 1))
        probs = np.exp(np.asarray(self._model.log_probs(self._state(), self._encode(x)), float)[:, :classes])
        return probs / probs.sum(1, keepdims=True)

    def predict(self, x: Any) -> np.ndarray:
        """The likeliest class of each point, or in a regression its expected label."""
        if self.regression:
            if not classes_of(self._answers.values()):
                raise ValueError("no row has a value yet, so there is nothing to predict")
            return self._model.mean(self._state(), self._encode(x))
        return label_array(self.classes)[self.predict_proba(x).argmax(1)]

    @cached_property
    def _prepared(self) -> models.Prepared:
        if hasattr(self.model, "prepare"):
            return self.model.prepare(self._pool, self._target)
        return models.Prepared(self._pool, self._target, lambda x: x)

    @property
    def _model(self) -> Any:
        return self._prepared.model or self.model

    def _encode(self, x: Any) -> models.Points:
        """`x` as the model sees it. A simulation predicts the same points every round, so the last are remembered."""
        x = check_points("x", x, self._pool.shape[1:])
        if self._encoded is not None and np.array_equal(x, self._encoded[0]):
            return self._encoded[1]
        encoded = self._prepared.encode(x)
        self._encoded = (x.copy(), encoded.copy()) if x.nbytes < 2**26 else None
        return encoded

    def _training_set(self) -> models.Answers | models.Measurements:
        pool = self._prepared.pool
        if self.regression:
            values = {row: label for row, label in self._answers.items() if not isinstance(label, Answer)}
            return models.Measurements(pool[list(values)], np.array(list(values.values()), float))
        return models.Answers(pool[list(self._answers)], codes_of(self._answers.values(), self.classes))

    def _state(self) -> Any:
        """The model fitted to the answers so far."""
        told = list(self._answers.items())
        before, state = self._fitted or ([], None)
        if self._fitted is None or told != before:
            key, answers = jax.random.key(self.seed), self._training_set()
            if before and told[: len(before)] == before and hasattr(self.model, "refit"):
                state = self._model.refit(key, answers, state)
            else:
                state = self._model.fit(key, answers)
            self._fitted = (told, state)
        return state
