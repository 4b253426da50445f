"""`Learner`: the steps of `loop`, with users' rows and labels, checks, and a log of answers."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from ital_jax import criteria, likelihoods, loop, models
from ital_jax._checks import check_count, check_name
from ital_jax._eager import is_traced
from ital_jax.learner import _log, _saving
from ital_jax.learner._inputs import Inputs
from ital_jax.learner._log import SKIP, Answer, Entry
from ital_jax.tables import Schema


class Learner:
    """Says which rows of `pool` to label next, so as to predict well on data like `target`.

    What it asks and predicts depends only on its arguments and on the answers in their order.

    Args:
        pool: The unlabelled examples: an array `[rows, ...]`, a DataFrame, a list of texts or a sparse matrix. Rows
            count from 0.
        target: Unlabelled examples of the data that matters. By default, the whole pool matters.
        model: Whatever `models.resolve` takes: a name, a scikit-learn estimator, a network, or a `models.Model`.
        criterion: A name from `criteria.names(model)`, a `criteria.Criterion`, or a function `(pool, target) ->
            scores` of posterior samples. By default, the model's own.
        task: "classification", "regression" or "multilabel". By default, the first that the model can do.
        classes: The classes, in the order of the columns of `predict_proba`. Any other label is then refused.
        candidates: How many random rows to score in each round. By default the model decides.
        joint: Whether `ask(n)` chooses its rows jointly, where the criterion allows, or takes the `n` best alone.
        seed: The source of all randomness.
        kinds: Overrules the kinds of a table's columns, as in `{"zip": "category"}`.
        schema: The table's `Schema`, if you have one already.
        text_model: The encoder of text: a name on the Hugging Face Hub, a folder, or "none" for words alone. By
            default, an English or a multilingual one, as the text needs.

    Raises:
        ValueError: If the data is not finite or is too large, or the model, criterion and task do not go together.

    Examples:
        >>> import numpy as np
        >>> pool = np.linspace(-1, 1, 50)[:, None]
        >>> learner = Learner(pool)
        >>> rows = learner.ask(4)
        >>> learner.tell(rows, ["high" if pool[row, 0] > 0 else "low" for row in rows])
        >>> learner.predict([[-0.9], [0.9]]).tolist()
        ['low', 'high']
    """

    def __init__(
        self,
        pool: Any,
        target: Any = None,
        *,
        model: Any = None,
        criterion: Any = None,
        task: str | None = None,
        classes: Sequence | None = None,
        candidates: int | None = None,
        joint: bool = True,
        seed: int = 0,
        kinds: Mapping[Any, str] | None = None,
        schema: Schema | None = None,
        text_model: str | Path | None = None,
    ) -> None:
        check_count("seed", seed, 0, 2**31 - 1)
        if candidates is not None:
            check_count("candidates", candidates)
        self._text_model = str(text_model) if text_model else None
        self._inputs = Inputs(pool, target, kinds, schema, self._text_model)
        self._inputs.check_target()
        self.model = models.resolve(model, self._inputs.pool)
        self.task = task or self.model.tasks[0]
        classes = None if classes is None else _log.as_list(classes)
        self.likelihood = likelihoods.for_task(self.task, classes)
        check_name(f"task for {type(self.model).__name__}", self.task, self.model.tasks)
        self.criterion = criterion or self.model.criterion
        criteria.resolve(self.criterion, self.model.for_setting(models.Setting(self.task)), self.task)
        self.candidates = int(candidates or self.model.candidates or len(self))
        self.joint, self.seed = bool(joint), int(seed)
        self._model_name = models.DEFAULT if model is None else model if isinstance(model, str) else None
        self._kinds = {str(name): kind for name, kind in (kinds or {}).items()}
        self._log: list[Entry] = []
        self._state: loop.State | None = None  # It is prepared when it is first needed.
        self._fitted_to: list[Entry] | None = None
        self._encoded: tuple[np.ndarray, models.Points] | None = None
        self._samples_checked = False

    def __len__(self) -> int:
        """The number of rows in the pool."""
        return len(self._inputs)

    @property
    def log(self) -> list[Entry]:
        """Every answer as (row, label, who), in the order in which they were first told."""
        return list(self._log)

    @property
    def answers(self) -> dict[int, Hashable]:
        """The answers by row, in the order in which the rows were first told. Of several people's, the commonest."""
        return _log.consensus(self._log)

    @property
    def classes(self) -> list:
        """The classes in the order of the columns of `predict_proba`: as they were listed, or as they appeared."""
        return list(self.likelihood.classes)

    @property
    def regression(self) -> bool:
        """Whether labels are numbers."""
        return self.task == "regression"

    @property
    def schema(self) -> Schema | None:
        """How the pool's columns are read, if it is a table."""
        return self._inputs.schema

    @property
    def has_labels(self) -> bool:
        """Whether any answer is a label, so that there is something to predict."""
        return any(not isinstance(entry.label, Answer) for entry in self._log)

    @property
    def posterior(self) -> models.Posterior:
        """The model fitted to the answers so far. It takes rows as you have them, and its columns are `classes`.

        Raises:
            ValueError: If no row has a label yet.
        """
        if not self.has_labels:
            raise ValueError(f"no row has {self.likelihood.hint} yet, so there is nothing to predict")
        state = self._fitted()
        if state.fitted is None:
            return models.Posterior(models.Certain(), state.answers.seen, self._encoder(state), self.likelihood.codes)
        return replace(state.posterior, encode=self._encoder(state))

    def ask(self, n: int = 1, *, exclude: Any = ()) -> Int[np.ndarray, "rows"]:
        """The `n` rows to label next, best first, or as many as have no answer and are not in `exclude`."""
        check_count("n", n, 0)
        free = np.ones(len(self), bool)
        free[[*(entry.row for entry in self._log), *_log.check_rows(exclude, len(self))]] = False
        n = min(int(n), int(free.sum()))
        return np.asarray(loop.ask(replace(self._for_picking(), free=free), n) if n else [], int)

    def score(self, rows: Any) -> Float[np.ndarray, "rows"]:
        """The criterion's value for each row if it were the only pick. It is NaN where picks need no scores."""
        return np.asarray(loop.score(self._for_picking(), np.array(_log.check_rows(rows, len(self)), int)), float)

    def tell(self, rows: Any, labels: Any, who: Any = None) -> None:
        """Record for each row its label, `IRRELEVANT`, or `SKIP` for "cannot tell".

        Args:
            rows: Row numbers of the pool.
            labels: One answer for each.
            who: The annotator's name, or one for each row. A person's new answer for a row replaces their old one.
                The model learns from everyone's.

        Raises:
            ValueError: If any row or label is not valid. Nothing is then recorded.
        """
        self._set_log(_log.merged(self._log, _log.check_entries(rows, labels, who, len(self), self.likelihood)))

    def forget(self, rows: Any, who: str | None = None) -> None:
        """Take back these rows' answers, so that they can be asked again. With `who`, only that person's."""
        gone = set(_log.check_rows(rows, len(self)))
        self._set_log([entry for entry in self._log if entry.row not in gone or who not in (None, entry.who)])

    def predict_proba(self, x: Any) -> Float[np.ndarray, "points classes"]:
        """The probability of each of `classes`, for points that are relevant."""
        return self.likelihood.probabilities(self.posterior, x)

    def predict(self, x: Any) -> np.ndarray:
        """The likeliest class of each point, or in a regression its expected label."""
        return self.likelihood.predict(self.posterior, x)

    def relevance(self, x: Any) -> Float[np.ndarray, "points"]:
        """The chance that each point is relevant. It is NaN under a model that does not learn this."""
        state = self._fitted()
        return np.asarray(state.model.relevance(state.fitted, self._encoder(state)(x)), float)

    def column_weights(self) -> dict[str, float]:
        """How much each column matters, as the default model has learnt. They sum to 1, and the largest comes first."""
        posterior = self.posterior
        return posterior.model.column_weights(posterior.state)

    def expected_error(self) -> float:
        """The share of the target that the model expects to get wrong."""
        if len(self.classes) < 2:
            return np.nan
        posterior = replace(self.posterior, encode=None)
        return float(1 - self.likelihood.probabilities(posterior, self._fitted().target).max(1).mean())

    def save(self, path: Path | str) -> None:
        """Write the answers and the settings as JSON, atomically. The data and the fitted model are not stored."""
        settings = {
            **({"model": self._model_name} if self._model_name else {}),
            **({"criterion": self.criterion} if isinstance(self.criterion, str) else {}),
            "task": self.task,
            "classes": self.classes if self.likelihood.fixed else None,
            "candidates": self.candidates,
            "joint": self.joint,
            "seed": self.seed,
            "kinds": self._kinds,
            **({"text_model": self._text_model} if self._text_model else {}),
        }
        _saving.write(Path(path), {**self._fingerprints(), "settings": settings}, self._log)

    @classmethod
    def load(
        cls, path: Path | str, pool: Any, target: Any = None, *, same_target: bool = True, **settings: Any
    ) -> "Learner":
        """A saved learner, given its pool and target again.

        Args:
            same_target: Pass False to go on with another target, or with none.
            **settings: Arguments of `Learner` to change, and the model or the criterion if that was not a name.

        Raises:
            ValueError: If the pool or the target is not the one that was saved.
        """
        about, log = _saving.read(Path(path))
        settings = about["settings"] | settings
        if missing := {"model", "criterion"} - set(settings):
            raise ValueError(f"{path} was saved with your own {' and '.join(sorted(missing))}; pass that to load")
        learner = cls(pool, target, **settings)
        found = learner._fingerprints()
        if about["pool"] != found["pool"]:
            raise ValueError(f"{path} holds answers for another pool, so its row numbers would not fit")
        if same_target and about["target"] != found["target"]:
            saved = "no target" if about["target"] is None else "a target" if target is None else "another target"
            raise ValueError(f"{path} was saved with {saved}; pass that to load, or same_target=False")
        learner.likelihood = learner.likelihood.including(_labels(log))  # Whatever was stored as a class stays one.
        learner.tell(*([entry[part] for entry in log] for part in range(3)))
        return learner

    def _fingerprints(self) -> dict[str, str | None]:
        return {"pool": _saving.fingerprint(self._inputs.pool), "target": _saving.fingerprint(self._inputs.target)}

    def _set_log(self, log: list[Entry]) -> None:
        if self.model.most_answers is not None and len(log) > self.model.most_answers:
            raise ValueError(f"this model takes at most {self.model.most_answers:,} answers, not {len(log):,}")
        likelihood = self.likelihood.including(_labels(log), self.model.keeps_numbers)
        if likelihood.codes[: len(self.likelihood.codes)] != self.likelihood.codes:
            self._fitted_to = None
        self._log, self.likelihood = log, likelihood
        if self._inputs.drop_leaks({entry.row for entry in log}):
            self._state = self._fitted_to = self._encoded = None

    def _prepared(self) -> loop.State:
        """The state with the whole log. Its fit may be out of date."""
        if self._state is None:
            inputs, given = self._inputs, self.model.takes_given
            pool = inputs.points("the pool", inputs.pool, given)
            target = None if inputs.target is None else inputs.points("the target", inputs.target, given)
            options = {"task": self.task, "candidates": self.candidates, "joint": self.joint, "blocks": inputs.blocks}
            key = jax.random.key(self.seed)
            self._state = loop.init(key, self.model, self.criterion, pool, target, fit=False, **options)  # type: ignore[arg-type]
        told = self._told()
        labels = self.likelihood.encode([None if isinstance(entry.label, Answer) else entry.label for entry in told])
        state = replace(self._state, plan=self._state.plan._replace(likelihood=self.likelihood))
        return loop.with_answers(state, np.array([entry.row for entry in told], int), labels)

    def _told(self) -> list[Entry]:
        return [entry for entry in self._log if entry.label is not SKIP]

    def _fitted(self) -> loop.State:
        """The state with the model fitted to the log, from the last fit if the log has only grown since."""
        state, told, before = self._prepared(), self._told(), self._fitted_to
        if told != before:
            state = state if before and told[: len(before)] == before else replace(state, fitted=None)
            state = loop.refitted(state) if state.is_ready or state.model.starts_cold else replace(state, fitted=None)
            for doubt in [] if state.fitted is None else state.model.doubts(state.fitted):
                warnings.warn(doubt, stacklevel=3)
            self._state, self._fitted_to = state, told
        return state

    def _for_picking(self) -> loop.State:
        state = self._prepared()
        if state.plan.criterion.is_random:
            return state
        state = self._fitted()
        if state.plan.criterion.reads_samples and state.is_ready and not self._samples_checked:
            classes = 0 if self.regression else max(int(state.answers.classes), 2)
            models.check_samples(lambda x: state.model.samples(state.key, state.fitted, x), state.target, classes)
            self._samples_checked = True
        return state

    def _encoder(self, state: loop.State) -> Any:
        """From the user's rows to the model's points. A simulation predicts the same rows often, so the last are kept."""

        def encode(x: Any) -> models.Points:
            if is_traced(x):
                return state.encode(x)
            points = self._inputs.points("the data to predict", x, self.model.takes_given)
            if self.model.takes_given or points.nbytes > 2**26:
                return state.encode(points)
            if self._encoded is None or not np.array_equal(points, self._encoded[0]):
                points = points.copy()
                self._encoded = points, state.encode(points)
            return self._encoded[1]

        return jax.tree_util.Partial(encode)


def _labels(log: list[Entry]) -> list[Hashable]:
    return [entry.label for entry in log if not isinstance(entry.label, Answer)]
