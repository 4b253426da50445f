"""A learner's state in `loop`, kept in step with its log, and computed only when it is needed."""

import warnings
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from ital_jax import likelihoods, loop, models
from ital_jax._eager import is_traced, take_rows
from ital_jax.learner._inputs import Inputs
from ital_jax.learner._log import IRRELEVANT, SKIP, Entry


class Fitting:
    """The log, the likelihood that goes with it, and the model's fit to both.

    Args:
        start: `(pool, target, blocks) -> loop.State`, with no answers and no fit.
        irrelevant_is_a_class: Whether `IRRELEVANT` is one more label, as it is in a search for a class.
    """

    def __init__(
        self,
        inputs: Inputs,
        model: models.Model,
        likelihood: likelihoods.Likelihood,
        start: Callable[..., loop.State],
        irrelevant_is_a_class: bool,
    ) -> None:
        self.inputs, self.likelihood, self.log = inputs, likelihood, list[Entry]()
        self._model, self._start, self._irrelevant_is_a_class = model, start, irrelevant_is_a_class
        self._state: loop.State | None = None
        self._fitted_to: list[Entry] | None = None
        self._encoded: tuple[np.ndarray, models.Points] | None = None
        self._samples_checked = False

    def is_label(self, answer: Hashable) -> bool:
        """Whether the model learns to predict this answer."""
        return answer is not SKIP and (answer is not IRRELEVANT or self._irrelevant_is_a_class)

    def set_log(self, log: list[Entry]) -> None:
        """Take this log in place of the last, or raise a `ValueError` and change nothing."""
        if self._model.most_answers is not None and len(log) > self._model.most_answers:
            raise ValueError(f"this model takes at most {self._model.most_answers:,} answers, not {len(log):,}")
        labels = [entry.label for entry in log if self.is_label(entry.label)]
        likelihood = self.likelihood.including(labels, self._model.keeps_numbers)
        if not self.likelihood.grows_into(likelihood):
            self._fitted_to = None
        self.log, self.likelihood = log, likelihood
        if self.inputs.drop_leaks({entry.row for entry in log}):
            self._state = self._fitted_to = self._encoded = None

    def fitted(self) -> loop.State:
        """The state with the model fitted to the log, from the last fit if the log has only grown since."""
        told, before = self._told(), self._fitted_to
        state = self._holding(told)
        if told != before:
            state = _refitted(state if before and told[: len(before)] == before else replace(state, fitted=None))
            for doubt in [] if state.fitted is None else state.model.doubts(state.fitted):
                warnings.warn(doubt, stacklevel=3)
            self._state, self._fitted_to = state, told
        return state

    def fitted_to(self, entries: list[Entry]) -> loop.State:
        """The state with the model fitted to some other answers, such as a part of the log."""
        return self.fitted() if entries == self._told() else _refitted(replace(self._holding(entries), fitted=None))

    def for_picking(self) -> loop.State:
        """The state as `loop.ask` needs it. The first time, a user's model is checked."""
        state = self._holding(self._told())
        if state.plan.criterion.is_random:
            return state
        state = self.fitted()
        if state.plan.criterion.reads_samples and state.is_ready and not self._samples_checked:
            classes = max(int(state.answers.classes), 2) if self.likelihood.exclusive else 0
            if self.likelihood.exclusive or not self.likelihood.codes:
                models.check_samples(lambda x: state.model.samples(state.key, state.fitted, x), state.target, classes)
            self._samples_checked = True
        return state

    def posterior(self, state: loop.State) -> models.Posterior:
        """A state's posterior, which takes the model's own points."""
        model, fitted = (models.Certain(), state.answers.seen) if state.fitted is None else (state.model, state.fitted)
        return models.Posterior(model, fitted, None, self.likelihood.codes, self.likelihood.exclusive)

    def encoder(self, state: loop.State) -> Callable[[Any], models.Points]:
        """From the user's rows to the model's points. The last are kept, since a simulation predicts them often."""

        def encode(x: Any) -> models.Points:
            if is_traced(x):
                return state.encode(x)
            if x is self.inputs.pool:
                return take_rows(state.pool, slice(None))
            points = self.inputs.points("the data to predict", x)
            if self._model.takes_given or points.nbytes > 2**26:
                return state.encode(points)
            if self._encoded is None or not np.array_equal(points, self._encoded[0]):
                points = points.copy()
                self._encoded = points, state.encode(points)
            return self._encoded[1]

        return jax.tree_util.Partial(encode)

    def _told(self) -> list[Entry]:
        return [entry for entry in self.log if entry.label is not SKIP]

    def _holding(self, entries: list[Entry]) -> loop.State:
        """The state with these answers, and the last fit."""
        if self._state is None:
            inputs = self.inputs
            target = None if inputs.target is None else inputs.points("the target", inputs.target)
            self._state = self._start(inputs.points("the pool", inputs.pool), target, inputs.blocks)
        labels = self.likelihood.encode([entry.label if self.is_label(entry.label) else None for entry in entries])
        state = replace(self._state, plan=self._state.plan._replace(likelihood=self.likelihood))
        return loop.with_answers(state, np.array([entry.row for entry in entries], int), labels)


def _refitted(state: loop.State) -> loop.State:
    return loop.refitted(state) if state.is_ready or state.model.starts_cold else replace(state, fitted=None)
