"""A back-test: learners race on rows whose labels are known, but hidden from them."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from ital_jax._checks import check_count
from ital_jax._digest import code_digest
from ital_jax._storage import read_record, write_record
from ital_jax.learner import Answer, Learner, label_to_json
from ital_jax.simulation import simulate
from ital_jax.sweeps import _store
from ital_jax.sweeps._splitting import Labelled, Split, as_features

Entries = Iterable[str] | Mapping[str, Mapping[str, Any]]

_KIND, _VERSION = "ital back-test", 1


class Backtest:
    """Learners on the same splits of labelled rows.

    Args:
        data: The rows.
        entries: Names, or for each name arguments of `Learner`. A name is a criterion, "default" for the model's own,
            or "forest" for scikit-learn's trees. By default: "default", "random" and, but for sets, "forest".
        calls: The budget of oracle calls. By default it is 200, or the pool's size if that is less.
        batch: Rows asked for in each round. By default it is 10, or less so as to give 10 rounds.
        seeds: One split for each.
        **shared: Arguments of `Learner` for all the entries but "forest".

    Raises:
        ValueError: If the budget is larger than the pool, or an entry cannot be run.
    """

    def __init__(
        self,
        data: Labelled,
        entries: Entries | None = None,
        *,
        calls: int | None = None,
        batch: int | None = None,
        seeds: Iterable[int] = range(5),
        **shared: Any,
    ) -> None:
        self.data, self.seeds, self.shared = data, list(seeds), shared
        check_count("seeds", len(self.seeds))
        for seed in self.seeds:
            check_count("a seed", seed, 0, 2**31 - 1)
        entries = entries or ["default", "random", *["forest"] * (data.task != "multilabel")]
        self.entries = dict(entries) if isinstance(entries, Mapping) else dict.fromkeys(entries)
        size = min(len(data.divide(seed)[0]) for seed in self.seeds)
        self.calls = min(200, size) if calls is None else calls
        check_count("calls", self.calls, 1, size)
        self.batch = min(10, max(self.calls // 10, 1)) if batch is None else batch
        check_count("batch", self.batch)
        self._split = self.seeds[0], data.split(self.seeds[0])
        for name in self.entries:
            self._learner(name, self.seeds[0])

    def digest(self) -> str:
        """A name that changes with the rows' features, their labels, the target and the settings."""
        data = self.data
        answers = [label_to_json(data.answers[row]) for row in data.rows.tolist()]
        about = answers, data.task, data.find, self.entries, self.calls, self.batch, self.seeds, self.shared
        digest = hashlib.sha256(repr(about).encode())
        for features in data.features:
            digest.update(b"" if features is None else repr(features.shape).encode() + features.tobytes())
        return digest.hexdigest()[:12]

    def curve(self, name: str, seed: int, on_round: Callable[[int], None] = lambda calls: None) -> pd.DataFrame:
        """One entry's curve on one split. That of a search has `recall`, the share of the class that it has found."""
        learner, split = self._learner(name, seed)
        if self.data.find is None:
            task = split.answers, split.x_test, split.y_test
            curve = simulate(learner, *task, self.calls, batch=self.batch, on_point=lambda point: on_round(point.calls))
        else:
            while spare := self.calls - len(learner.answers):
                rows = learner.ask(min(self.batch, spare))
                learner.tell(rows, [split.answers[row] for row in rows])
                on_round(len(learner.answers))
            told = list(learner.answers.values())
            recall = np.cumsum([answer == self.data.find for answer in told]) / split.answers.count(self.data.find)
            relevant = np.cumsum([not isinstance(answer, Answer) for answer in told])
            curve = pd.DataFrame({"calls": np.arange(self.calls) + 1, "recall": recall, "relevant": relevant})
        return curve.assign(criterion=name, seed=seed)[["criterion", "seed", *curve]]

    def run(
        self,
        folder: Path | str,
        progress: Callable[[int, int], None] = lambda done, total: None,
        about: Mapping[str, Any] | None = None,
    ) -> pd.DataFrame:
        """All the curves. Each is stored in `folder` when it is finished, and is not computed again.

        Args:
            folder: Where they are stored.
            progress: Called with the oracle calls made so far and their total.
            about: More fields to store, such as a title.

        Raises:
            ValueError: If `folder` holds results of other data, settings or code.
        """
        path, runs = Path(folder) / _store.BACKTEST, [(name, seed) for seed in self.seeds for name in self.entries]
        mine, total = {"code": code_digest(), "data": self.digest()}, len(runs) * self.calls
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(".lock")):
            if (stored := read_backtest(folder)) is None:
                _store.check_unused(path.parent)
            elif any(stored.get(name) != value for name, value in mine.items()):
                raise ValueError(f"{folder} holds a back-test of other data, settings or code; use another folder")
            curves = stored["curves"] if stored else []

            def save() -> None:
                write_record(path, _KIND, _VERSION, {**(about or {}), **mine, "curves": curves})

            save()
            for run in runs[len(curves) :]:
                curve = self.curve(*run, lambda calls: progress(len(curves) * self.calls + calls, total))
                curves.append(curve.astype(object).where(curve.notna(), None).to_dict("list"))
                save()
        return stored_curves({"curves": curves})

    def _learner(self, name: str, seed: int) -> tuple[Learner, Split]:
        if self._split[0] != seed:
            self._split = seed, self.data.split(seed)
        split, own = self._split[1], self.entries[name]
        if own is None and name == "forest":
            pool, target, x_test = (
                as_features(points, split.schema)
                for points in (split.pool, split.target, split.x_test if split.y_test else None)
            )
            split, arguments = split._replace(pool=pool, target=target, x_test=x_test, schema=None), _forest(self.data)
        else:
            arguments = {
                **self.shared,
                **(own if own is not None else {} if name == "default" else {"criterion": name}),
            }
        # A search picks in its own way, so an entry that names a criterion is not told what is sought.
        find = None if "criterion" in arguments else self.data.find
        arguments = {"task": self.data.task, "find": find, "schema": split.schema, "seed": seed, **arguments}
        return Learner(split.pool, split.target, **arguments), split


def read_backtest(folder: Path | str) -> dict[str, Any] | None:
    """The record of the back-test in `folder`, or None if it holds none. See `docs/backtest.md`.

    Args:
        folder: The folder of a run.

    Returns:
        The fields of its `backtest.json`, or None.
    """
    path = Path(folder) / _store.BACKTEST
    return read_record(path, _KIND, _VERSION) if path.exists() else None


def stored_curves(record: Mapping[str, Any]) -> pd.DataFrame:
    """The finished curves in a back-test's record.

    Args:
        record: What `read_backtest` returns.

    Returns:
        The curves, as `report.table` takes them.
    """
    return pd.concat([pd.DataFrame(curve) for curve in record["curves"]] or [pd.DataFrame()], ignore_index=True)


def _forest(data: Labelled) -> dict[str, Any]:
    """The usual rival: margin sampling for classes, the trees' variance for numbers, and greedy picks in a search."""
    from sklearn import ensemble

    if data.find is not None:
        return {"model": ensemble.ExtraTreesClassifier()}
    if data.task == "regression":
        return {"model": ensemble.ExtraTreesRegressor(), "criterion": _variance}
    return {"model": ensemble.RandomForestClassifier(), "criterion": "margin"}


def _variance(pool: Any, target: Any) -> Any:
    return pool[..., 0].var(0)
