"""`Learner`: the steps of `loop`, with users' rows and labels, checks, and a log of answers."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from ital_jax import criteria, estimates, likelihoods, loop, models
from ital_jax._checks import check_count, check_name
from ital_jax._eager import take_rows
from ital_jax.learner import _auditing, _judging, _log, _saving
from ital_jax.learner._auditing import Audit, AuditReport
from ital_jax.learner._fitting import Fitting
from ital_jax.learner._inputs import Inputs
from ital_jax.learner._judging import Estimate, Evidence, Suspect
from ital_jax.learner._log import IRRELEVANT, Answer, Entry
from ital_jax.tables import Schema


class Search(NamedTuple):
    """How a search for a class stands.

    Attributes:
        found: The rows of the class so far.
        recall: The share of the class that is wanted.
        p_value: That of the hypothesis that less has been found.
        can_stop: Whether the p-value is under 0.05. A search that stops then is wrong in at most 5% of cases.
    """

    found: int
    recall: float
    p_value: float
    can_stop: bool

    @property
    def advice(self) -> str:
        """The verdict as a sentence."""
        verdict = "You can stop: it is likely" if self.can_stop else "Go on: it is not yet shown"
        return (
            f"{verdict} that {self.recall:.0%} of them are found (p = {self.p_value:.2f}; the test needs under 0.05)."
        )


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
        find: A class whose rows are to be found, such as the papers to include in a review. Picks are then the rows
            likeliest to be of it, and `IRRELEVANT` is one more class.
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
        find: Hashable | None = None,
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
        self.model = models.resolve(model, pool)
        self._inputs = Inputs(pool, target, kinds, schema, self._text_model, self.model.takes_given)
        self._inputs.check_target()
        self.task = task or self.model.tasks[0]
        classes = None if classes is None else _log.as_list(classes)
        self.find, self._listed = _log.as_list([find])[0], classes
        likelihood = likelihoods.for_task(self.task, classes and [*classes, *[IRRELEVANT] * (find is not None)])
        if find is not None and (not likelihood.exclusive or criterion not in (None, self.model.criterion)):
            raise ValueError("find= takes a class, and picks in its own way; leave out task= and criterion=")
        if find is not None:
            check_name("class to find", self.find, classes or [self.find])
        check_name(f"task for {type(self.model).__name__}", self.task, self.model.tasks)
        self.criterion = criterion or self.model.criterion
        criteria.resolve(self.criterion, self.model.for_setting(models.Setting(self.task)), self.task)
        self.candidates = int(candidates or self.model.candidates or len(self))
        self.joint, self.seed = bool(joint), int(seed)
        self._model_name = models.DEFAULT if model is None else model if isinstance(model, str) else None
        self._kinds = {str(name): kind for name, kind in (kinds or {}).items()}
        options: dict[str, Any] = {"task": self.task, "candidates": self.candidates, "joint": self.joint}
        # A bound method here would make a cycle, and the model's memory would wait for the garbage collector.
        start = partial(_start, self.seed, self.model, self.criterion, **options)
        self._fitting = Fitting(self._inputs, self.model, likelihood, start, find is not None)
        self.audit_plan: Audit | None = None

    def __len__(self) -> int:
        """The number of rows in the pool."""
        return len(self._inputs)

    @property
    def log(self) -> list[Entry]:
        """Every answer as (row, label, who), in the order in which they were first told."""
        return list(self._fitting.log)

    @property
    def answers(self) -> dict[int, Hashable]:
        """The answers by row, in the order in which the rows were first told. Of several people's, the commonest."""
        return _log.consensus(self.log)

    @property
    def classes(self) -> list:
        """The classes in the order of the columns of `predict_proba`: as they were listed, or as they appeared."""
        return list(self.likelihood.classes)

    @property
    def likelihood(self) -> likelihoods.Likelihood:
        """What a label is, with the classes so far."""
        return self._fitting.likelihood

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
        return any(self._fitting.is_label(entry.label) for entry in self._fitting.log)

    @property
    def posterior(self) -> models.Posterior:
        """The model fitted to the answers so far. It takes rows as you have them, and its columns are `classes`.

        Raises:
            ValueError: If no row has a label yet.
        """
        if not self.has_labels:
            raise ValueError(f"no row has {self.likelihood.hint} yet, so there is nothing to predict")
        state = self._fitting.fitted()
        return replace(self._fitting.posterior(state), encode=self._fitting.encoder(state))

    @property
    def pool(self) -> Any:
        """The pool as it was given. Predicting this object is quicker than predicting a copy, as it is encoded."""
        return self._inputs.pool

    def ask(self, n: int = 1, *, exclude: Any = (), pending: Any = (), audit: bool = False) -> Int[np.ndarray, "rows"]:
        """The `n` rows to label next, best first, or as many as have no answer.

        Args:
            n: How many rows are wanted.
            exclude: Rows that must not be picked.
            pending: Rows that someone is labelling now. They are not picked, and nor are rows that would add little to
                them.
            audit: Draw the rows for an audit instead; see `audit`. The first such call freezes the judged model.

        Returns:
            Row numbers of the pool.

        Raises:
            ValueError: If `n` is negative, or a row is not in the pool.

        Examples:
            >>> learner = Learner(np.linspace(-1, 1, 50)[:, None])
            >>> rows = learner.ask(3, exclude=range(40))
            >>> len(rows), bool(rows.min() >= 40)
            (3, True)
        """
        check_count("n", n, 0)
        free, pending = np.ones(len(self), bool), _log.check_rows(pending, len(self))
        free[[*(entry.row for entry in self._fitting.log), *_log.check_rows(exclude, len(self)), *pending]] = False
        if audit:
            self.audit_plan = self.audit_plan or _auditing.begin(self._fitting, self.seed)
            return np.array([draw.row for draw in self.audit_plan.draws if free[draw.row]][:n], int)
        n = min(int(n), int(free.sum()))
        return np.asarray(loop.ask(replace(self._for_picking(pending), free=free), n) if n else [], int)

    def score(self, rows: Any) -> Float[np.ndarray, "rows"]:
        """The criterion's value for each row if it were the only pick. It is NaN where picks need no scores.

        Args:
            rows: Row numbers of the pool.

        Returns:
            One value for each row.
        """
        return np.asarray(loop.score(self._for_picking(), np.array(_log.check_rows(rows, len(self)), int)), float)

    def tell(self, rows: Any, labels: Any, who: Any = None) -> None:
        """Record for each row its label, `IRRELEVANT`, or `SKIP` for "cannot tell".

        Args:
            rows: Row numbers of the pool.
            labels: One answer for each.
            who: The annotator's name, or one for each row. A person's new answer for a row replaces their old one. The
                model learns from everyone's.

        Raises:
            ValueError: If any row or label is not valid. Nothing is then recorded.

        Examples:
            >>> learner = Learner(np.linspace(-1, 1, 50)[:, None])
            >>> learner.tell([3, 7], ["cat", IRRELEVANT])
            >>> learner.answers
            {3: 'cat', 7: IRRELEVANT}
        """
        entries = _log.check_entries(rows, labels, who, len(self), self.likelihood)
        self._fitting.set_log(_log.merged(self.log, entries))

    def tell_entries(self, entries: Sequence[Entry]) -> None:
        """`tell` for answers in the form that `log` has them.

        Args:
            entries: Each a row, its answer, and the annotator's name or None.
        """
        self.tell([row for row, _, _ in entries], [label for _, label, _ in entries], [who for _, _, who in entries])

    def forget(self, rows: Any, who: str | None = None) -> None:
        """Take back these rows' answers, so that they can be asked again.

        Args:
            rows: Row numbers of the pool.
            who: If it is given, only that person's answers are taken back.
        """
        gone = set(_log.check_rows(rows, len(self)))
        self._fitting.set_log([entry for entry in self.log if entry.row not in gone or who not in (None, entry.who)])

    def predict_proba(self, x: Any) -> Float[np.ndarray, "points classes"]:
        """The probability of each of `classes`, for points that are relevant.

        Args:
            x: Rows of the pool's kind: an array, a DataFrame or a list of texts.

        Returns:
            A row for each point, and a column for each class.

        Raises:
            ValueError: If no row has a label yet, or `x` is unlike the pool.

        Examples:
            >>> learner = Learner(np.linspace(-1, 1, 50)[:, None])
            >>> learner.tell([0, 49], ["low", "high"])
            >>> learner.classes, learner.predict_proba([[0.9]]).argmax(1).tolist()
            (['low', 'high'], [1])
        """
        return self.likelihood.probabilities(self.posterior, x)

    def predict(self, x: Any) -> np.ndarray:
        """The likeliest class of each point, or in a regression its expected label.

        Args:
            x: Rows of the pool's kind: an array, a DataFrame or a list of texts.

        Returns:
            A label for each point, as you would have told it.

        Raises:
            ValueError: If no row has a label yet, or `x` is unlike the pool.
        """
        return self.likelihood.predict(self.posterior, x)

    def relevance(self, x: Any) -> Float[np.ndarray, "points"]:
        """The chance that each point is relevant. It is NaN under a model that does not learn this.

        Args:
            x: Rows of the pool's kind: an array, a DataFrame or a list of texts.

        Returns:
            A probability for each point.
        """
        state = self._fitting.fitted()
        if self.find is not None and IRRELEVANT in self.classes:
            return 1 - self.predict_proba(x)[:, self.classes.index(IRRELEVANT)]
        return np.asarray(state.model.relevance(state.fitted, self._fitting.encoder(state)(x)), float)

    def novelty(self, x: Any) -> Float[np.ndarray, "points"]:
        """How far each point is from its nearest answered row. Above 1, it is unlike anything that was labelled.

        The unit is a distance that nearly no answered row is from all the others.

        Args:
            x: Rows of the pool's kind: an array, a DataFrame or a list of texts.

        Returns:
            A distance for each point.

        Raises:
            ValueError: If fewer than two rows have an answer.
        """
        return _judging.novelty(self._fitting, x)

    def column_weights(self) -> dict[str, float]:
        """How much each column matters, as the default model has learnt. They sum to 1, and the largest comes first."""
        posterior = self.posterior
        return posterior.model.column_weights(posterior.state)

    def estimate(self) -> Estimate:
        """The error on the target, with a 90% interval. With no target, it is that on the rows without an answer.

        The model's doubt on the target is corrected by how its doubt has fared on labels that it had not seen. That
        trusts the labels to have touched every kind of row. For a figure that needs no such trust, see `audit`.

        Returns:
            `.error`, `.low` and `.high`, which for numbers are the RMSE; the `.gain` to expect from 50 more labels;
            and a `.caveat`. With under 10 labels, `.error` is NaN.

        Examples:
            >>> learner = Learner(np.linspace(-1, 1, 50)[:, None])
            >>> learner.tell(range(0, 50, 2), ["low"] * 12 + ["high"] * 13)
            >>> estimate = learner.estimate()
            >>> estimate.low < estimate.error < estimate.high < 0.5
            True
        """
        return _judging.estimate(self._fitting)

    def expected_error(self) -> float:
        """`estimate().error`."""
        return self.estimate().error

    def evidence(self) -> Evidence:
        """What `estimate` is computed from, for `estimates.error_rate` or an estimator of your own."""
        return _judging.evidence(self._fitting)

    def audit(self) -> AuditReport:
        """Accuracy, and each class's precision, recall and share, from the rows that `ask(n, audit=True)` drew.

        The figures are those of the model as it was at the first draw, on the relevant rows that had no answer then.
        Set `audit_plan` to None to begin anew with a later model.

        Raises:
            ValueError: If no drawn row has a label yet.
        """
        if self.audit_plan is None:
            raise ValueError("no audit has begun; label the rows of ask(n, audit=True) first")
        return self.audit_plan.report(self.answers, self.likelihood, self._fitting.is_label)

    def search(self, recall: float = 0.95) -> Search:
        """How many rows of the class `find` have been found, and whether that is likely to be `recall` of them.

        The test reads the answers in their order, and holds if they were picked by `ask` or at random.

        Args:
            recall: The share of the class that is wanted.

        Returns:
            How the search stands.

        Raises:
            ValueError: If the learner was not given `find=`.
        """
        if self.find is None or not 0 < recall < 1:
            raise ValueError("a search needs Learner(..., find=a_class), and a recall between 0 and 1")
        found = np.array([label == self.find for label in self.answers.values() if label is not _log.SKIP], bool)
        p_value = float(estimates.recall_p_value(found, len(self), recall))
        return Search(int(found.sum()), recall, p_value, p_value < 0.05)

    def suspects(self, least: float = 0.5) -> list[Suspect]:
        """The labels to look at again: rows on which people disagree, and then those that the other labels contradict.

        The likeliest to be wrong come first. With `least=0`, all are ranked.

        Args:
            least: The least surprise that is listed, from 0 to 1.

        Returns:
            Each with its row, its label, the label that is suggested instead, and the surprise.
        """
        return [suspect for suspect in _judging.suspects(self._fitting) if suspect.surprise >= least]

    def agreement(self) -> _log.Agreement | None:
        """How far annotators agree, or None if no row has two answers."""
        return _log.agreement(self.log)

    def save(self, path: Path | str) -> None:
        """Write the answers and the settings as JSON, atomically. The data and the fitted model are not stored.

        Args:
            path: The file. One that is there is replaced.
        """
        settings = {
            **({"model": self._model_name} if self._model_name else {}),
            **({"criterion": self.criterion} if isinstance(self.criterion, str) else {}),
            "task": self.task,
            "classes": self._listed,
            "find": self.find,
            "candidates": self.candidates,
            "joint": self.joint,
            "seed": self.seed,
            "kinds": self._kinds,
            **({"text_model": self._text_model} if self._text_model else {}),
        }
        audit = self.audit_plan and _saving.audit_to_json(self.audit_plan)
        _saving.write(Path(path), {**self._fingerprints(), "settings": settings, "audit": audit}, self.log)

    @classmethod
    def load(
        cls, path: Path | str, pool: Any, target: Any = None, *, same_target: bool = True, **settings: Any
    ) -> "Learner":
        """A saved learner, given its pool and target again.

        Args:
            path: What `save` wrote.
            pool: The pool that it was saved with.
            target: The target, likewise.
            same_target: Pass False to go on with another target, or with none.
            **settings: Arguments of `Learner` to change, and the model or the criterion if that was not a name.

        Returns:
            A learner that asks and predicts as the saved one did.

        Raises:
            ValueError: If the pool or the target is not the one that was saved.

        Examples:
            >>> import tempfile
            >>> pool, folder = np.eye(3), tempfile.TemporaryDirectory()
            >>> learner, path = Learner(pool), Path(folder.name, "learner.json")
            >>> learner.tell([1], ["cat"])
            >>> learner.save(path)
            >>> Learner.load(path, pool).answers
            {1: 'cat'}
            >>> folder.cleanup()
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
        stored = [entry.label for entry in log if not isinstance(entry.label, Answer)]
        learner._fitting.likelihood = learner.likelihood.including(stored)  # Whatever was stored as a class stays one.
        learner.audit_plan = about.get("audit") and _saving.audit_from_json(about["audit"])
        learner.tell_entries(log)
        return learner

    def _fingerprints(self) -> dict[str, str | None]:
        return {"pool": _saving.fingerprint(self._inputs.pool), "target": _saving.fingerprint(self._inputs.target)}

    def _for_picking(self, pending: Sequence[int] = ()) -> loop.State:
        state = self._fitting.for_picking()
        if self.find is not None and self.find in self.answers.values() and self.likelihood.can_fit(state.answers):
            criterion = criteria.finding(self.likelihood.codes[self.classes.index(self.find)])
            return replace(self._fitting.fitted(), plan=state.plan._replace(criterion=criterion, candidates=len(self)))
        if not pending or not self.has_labels or state.fitted is None:
            return state
        # A row that is still out counts as if the model's own guess had come back for it.
        guesses = self.likelihood.predict(self._fitting.posterior(state), take_rows(state.pool, np.array(pending)))
        told = [entry for entry in self.log if entry.label is not _log.SKIP]
        return self._fitting.fitted_to([*told, *map(Entry, pending, guesses.tolist())])


def _start(seed: int, model: Any, criterion: Any, pool: Any, target: Any, blocks: tuple, **options: Any) -> loop.State:
    key = jax.random.key(seed)
    return loop.init(key, model, criterion, pool, target, blocks=blocks, fit=False, never_traced=True, **options)
