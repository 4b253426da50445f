"""The ask/tell state."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from ital_jax import models
from ital_jax._checks import check_count, check_name
from ital_jax.learner import _saving
from ital_jax.learner._answers import (
    SKIP,
    Answer,
    check_answers,
    check_limits,
    check_rows,
    classes_of,
    codes_of,
    label_array,
)
from ital_jax.learner._inputs import check_same_models, converter
from ital_jax.learner._picking import Criterion, Round, Rows, criteria, reads_samples
from ital_jax.tables import Schema

TARGET_SIZE = 100


class Learner:
    """Says which rows of `pool` to label next, so as to predict well on data like `target`.

    What it asks and predicts depends only on its arguments and on the answers in their order.

    Args:
        pool: The unlabelled examples: an array `[rows, ...]`, a DataFrame or a sparse matrix. Rows count from 0.
        target: Unlabelled examples of the data that matters. By default, 100 random rows of the pool.
        model: Whatever `models.resolve` takes: a name, a Linen module, a NumPyro model, a function or an object.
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
        kinds: dict[Any, str] | None = None,
        schema: Schema | None = None,
    ) -> None:
        check_count("seed", seed, 0, 2**31 - 1)
        self._given = {"pool": pool, "target": target, "model": model}
        self.schema = schema or (Schema.infer(pool, kinds) if hasattr(pool, "columns") else None)
        self._pool, self._convert = converter(pool, self.schema)
        if target is None:
            self._target = self._pool[np.random.default_rng(seed).permutation(len(self))[:TARGET_SIZE]]
        else:
            self._target = self._convert("the target", target)
        self.model: Any = models.resolve(model, self._pool)
        if self.schema and isinstance(self.model, models.Manifold):
            self.model = replace(self.model, scaled=True)
        self.regression = not isinstance(self.model, models.Model)
        self.criterion: Criterion = criterion or getattr(self.model, "criterion", None) or "epig"
        if self.regression or not callable(self.criterion):
            check_name("criterion", self.criterion, criteria(self.model))
        if candidates is not None:
            check_count("candidates", candidates)
        self.candidates = int(candidates or getattr(self.model, "candidates", None) or len(self))
        self.joint, self.seed = bool(joint), int(seed)
        self._answers: dict[int, Hashable] = {}
        self._encoded: tuple[models.Points, models.Points] | None = None
        self._fitted: tuple[list[tuple[int, Hashable]], Any] | None = None
        self._samples_checked = False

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

    def ask(self, n: int = 1, *, exclude: Any = ()) -> Rows:
        """The `n` rows to label next, best first, or as many as have no answer and are not in `exclude`."""
        check_count("n", n, 0)
        free = np.delete(np.arange(len(self)), [*self._answers, *check_rows(exclude, len(self))])
        n = min(int(n), len(free))
        return self._round(free, n).pick(n, self.joint) if n else free[:0]

    def score(self, rows: Any) -> Float[np.ndarray, "rows"]:
        """The criterion's value for each of these rows alone. It is NaN where picks are made without scores."""
        rows = np.array(check_rows(rows, len(self)), int)
        return self._round(rows, 0).scores(rows, models.padded_size(len(rows))) if len(rows) else np.zeros(0)

    def tell(self, rows: Any, labels: Any) -> None:
        """Record for each row its label, `IRRELEVANT`, or `SKIP` for "cannot tell". A new answer replaces the old."""
        answers = self._answers | check_answers(rows, labels, len(self), numeric=self.regression)
        check_limits(answers, self.regression, getattr(self.model, "most_answers", None))
        self._answers = answers

    def forget(self, rows: Any) -> None:
        """Take back these rows' answers, so that they can be asked again."""
        for row in check_rows(rows, len(self)):
            self._answers.pop(row, None)

    def predict_proba(self, x: Any) -> Float[np.ndarray, "points classes"]:
        """The probability of each of `classes`, for points that are relevant."""
        return self._probabilities(self._encode(x))

    def predict(self, x: Any) -> np.ndarray:
        """The likeliest class of each point, or in a regression its expected label."""
        if not self.regression:
            return label_array(self.classes)[self.predict_proba(x).argmax(1)]
        if not classes_of(self._answers.values()):
            raise ValueError("no row has a value yet, so there is nothing to predict")
        return self._model.mean(self._state(), self._encode(x))

    def relevance(self, x: Any) -> Float[np.ndarray, "points"]:
        """The chance that each point is relevant. It is NaN under a model that does not learn this."""
        x = self._encode(x)
        known = hasattr(self.model, "relevance")
        return np.asarray(self._model.relevance(self._state(), x), float) if known else np.full(len(x), np.nan)

    def expected_error(self) -> float:
        """The share of the target that the model expects to get wrong, which is what is left to gain.

        It cannot count classes that it has not seen, and is NaN until there are two.
        """
        if len(self.classes) < 2:
            return np.nan
        return float(1 - self._probabilities(self._prepared.target).max(1).mean())

    def save(self, path: Path | str) -> None:
        """Write the answers and the settings as JSON, atomically. The data and the fitted model are not stored."""
        settings = {
            "model": self._given["model"],
            "criterion": self.criterion,
            "candidates": self.candidates,
            "joint": self.joint,
            "seed": self.seed,
        }
        plain = {name: value for name, value in settings.items() if isinstance(value, str | int | None)}
        _saving.write(Path(path), {**self._fingerprints, "settings": plain}, self._answers)

    @classmethod
    def load(cls, path: Path | str, pool: Any, target: Any = None, **settings: Any) -> "Learner":
        """A saved learner, given its pool and target again, and its model or criterion if that was not a name."""
        about, answers = _saving.read(Path(path))
        settings = about["settings"] | settings
        if missing := {"model", "criterion"} - set(settings):
            raise ValueError(f"{path} was saved with your own {' and '.join(sorted(missing))}; pass that to load")
        learner = cls(pool, target, **settings)
        if about["pool"] != learner._fingerprints["pool"]:
            raise ValueError(f"{path} holds answers for another pool, so its row numbers would not fit")
        if target is None and about["target"] is not None:
            raise ValueError(f"{path} was saved with a target; pass one to load")
        learner.tell(list(answers), list(answers.values()))
        return learner

    @cached_property
    def _fingerprints(self) -> dict[str, str | None]:
        return {
            name: None if self._given[name] is None else _saving.fingerprint(self._given[name])
            for name in ("pool", "target")
        }

    @cached_property
    def _prepared(self) -> models.Prepared:
        if hasattr(self.model, "prepare"):
            return self.model.prepare(self._pool, self._target)
        return models.Prepared(self._pool, self._target, lambda x: x)

    @property
    def _model(self) -> Any:
        return self._prepared.model or self.model

    def _round(self, free: Rows, n: int) -> Round:
        random = np.random.default_rng([self.seed, len(self._answers)])
        width = min(max(self.candidates, n), len(self))
        candidates = random.choice(free, min(width, len(free)), replace=False)
        cold = self.criterion in getattr(self.model, "starts_cold", ())
        ready = self.regression or cold or len(self.classes) > 1
        state = self._state() if ready and self.criterion != "random" else None
        key = jax.random.key(random.integers(2**31))
        if state is not None and not self._samples_checked and reads_samples(self.model, self.criterion):
            check_same_models(lambda x: self._model.samples(key, state, x), self._prepared.target)
            self._samples_checked = True
        pool, target, answered = *self._prepared[:2], np.array(list(self._answers), int)
        return Round(key, self._model, state, self.criterion, pool, target, answered, candidates, width)

    def _probabilities(self, encoded: models.Points) -> np.ndarray:
        if self.regression:
            raise ValueError("a regression has no classes; use predict")
        classes = len(self.classes)
        if classes == 0:
            raise ValueError("no row has a class yet, so there is nothing to predict")
        if classes == 1:
            return np.ones((len(encoded), 1))
        probs = np.exp(np.asarray(self._model.log_probs(self._state(), encoded), float)[:, :classes])
        if probs.shape != (len(encoded), classes):
            raise ValueError(f"the model predicts {probs.shape[1:]} classes, but there are {classes}")
        return (probs / probs.sum(1, keepdims=True))[:, codes_of(self.classes, self._outputs)]

    @property
    def _outputs(self) -> list:
        """The classes in the model's order. In a user's own likelihood, the label 1 must stay 1."""
        classes = self.classes
        numbered = getattr(self.model, "keeps_numbers", False) and set(classes) == set(range(len(classes)))
        return sorted(classes) if numbered else classes

    def _encode(self, x: Any) -> models.Points:
        """`x` as the model sees it. A simulation predicts the same points every round, so the last are remembered."""
        x = self._convert("the data to predict", x)
        if self._encoded is not None and np.array_equal(x, self._encoded[0]):
            return self._encoded[1]
        encoded = self._prepared.encode(x)
        self._encoded = (x.copy(), encoded.copy()) if x.nbytes < 2**26 else None
        return encoded

    def _state(self) -> Any:
        """The model fitted to the answers so far."""
        told = [(row, label) for row, label in self._answers.items() if label is not SKIP]
        before, state = self._fitted or ([], None)
        if self._fitted is None or told != before:
            key, answers = jax.random.key(self.seed), self._training_set(dict(told))
            if before and told[: len(before)] == before and hasattr(self.model, "refit"):
                state = self._model.refit(key, answers, state)
            else:
                state = self._model.fit(key, answers)
            self._fitted = (told, state)
        return state

    def _training_set(self, told: dict[int, Hashable]) -> models.Answers | models.Measurements:
        pool = self._prepared.pool
        if self.regression:
            values = {row: label for row, label in told.items() if not isinstance(label, Answer)}
            return models.Measurements(pool[list(values)], np.array(list(values.values()), float))
        return models.Answers(pool[list(told)], codes_of(told.values(), self._outputs))
