"""The options that say how to read a user's files. Every command that takes a pool shares them."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ital_jax.cli._process import Key, Seed, say

if TYPE_CHECKING:
    from ital_jax import Learner, files
    from ital_jax.learner import Entry

Pool = Annotated[
    Path,
    Argument(
        help="A table (CSV, TSV, xlsx, xls, ods, Parquet, JSON Lines, RIS), embeddings (.npy, .npz) or a folder of "
        "pictures."
    ),
]


@dataclasses.dataclass
class Inputs:
    """Each field is an option of the commands that are decorated with `takes_inputs`."""

    target: Annotated[
        Path | None, Option(help="Unlabelled examples of the data that matters, if that is only a part of the pool.")
    ] = None
    label: Annotated[
        str, Option(help="The column of labels. A cell is empty, a label, 'irrelevant', or 'skip' if you cannot tell.")
    ] = "label"
    labels: Annotated[
        Path | None, Option(help="For embeddings or pictures: a table of labels, by `row` or by `file`.")
    ] = None
    folder_labels: Annotated[bool, Option("--folder-labels", help="A picture's folder is its label.")] = False
    regression: Annotated[bool, Option("--regression", help="The labels are measurements, not classes.")] = False
    multilabel: Annotated[
        bool, Option("--multilabel", help="A label is a set of classes, such as 'billing;refund' or 'none'.")
    ] = False
    find: Annotated[
        str | None,
        Option(
            metavar="<class>",
            help="Pick so as to find this class's rows. Default: 'relevant', if it is the only class.",
        ),
    ] = None
    recall: Annotated[float, Option(help="The share of that class's rows that is to be found.")] = 0.95
    ignore: Annotated[
        list[str] | None, Option(metavar="<column>", help="A column that is no feature; repeat it for more.")
    ] = None
    kind: Annotated[
        list[str] | None,
        Option(
            metavar="<column=kind>",
            help="Read a column as a number, date, category, text, vector, id or unused; repeat it for more.",
        ),
    ] = None
    encoding: Annotated[str | None, Option(help="The encoding of text tables. Default: UTF-8, UTF-16 or cp1252.")] = (
        None
    )
    delimiter: Annotated[str | None, Option(help="Between the cells of text tables. Default: worked out.")] = None
    decimal: Annotated[str | None, Option(help="The decimal mark, '.' or ','. Default: worked out.")] = None
    dates: Annotated[str | None, Option(help="dmy or mdy, for dates such as 01/02/2024. Default: worked out.")] = None
    sheet: Annotated[str | None, Option(help="The sheet of a workbook. Default: the first that has the labels.")] = None
    text_model: Annotated[
        str | None,
        Option(
            help="The encoder of text: a name on the Hugging Face Hub, a folder, or 'none' for words alone. "
            "Default: an English or a multilingual MiniLM."
        ),
    ] = None
    picture_model: Annotated[str | None, Option(help="dinov2 or resnet18, for pictures. Default: dinov2.")] = None
    key: Key = None
    seed: Seed = 0

    @property
    def task(self) -> str:
        if self.regression + self.multilabel + (self.find is not None) > 1:
            raise ValueError("give only one of --regression, --multilabel and --find")
        return "regression" if self.regression else "multilabel" if self.multilabel else "classification"

    def paths(self, pool: Path) -> tuple[Path | None, ...]:
        """The files that must not be written over."""
        from ital_jax import files

        return pool, self.target, self.labels, files.journal_path(pool, self.label)

    def read_pool(self, pool: Path, needs_column: bool = True) -> "tuple[files.Data, list[Entry]]":
        """The pool, and the answers in the user's files."""
        from ital_jax import files

        if malformed := [choice for choice in self.kind or () if "=" not in choice]:
            raise ValueError(f"--kind takes a column and its kind, as in --kind zip=category, not {malformed[0]!r}")
        kinds = dict.fromkeys(self.ignore or (), "unused") | dict(choice.rsplit("=", 1) for choice in self.kind or ())
        if not 0 < self.recall < 1:
            raise ValueError(f"--recall must be between 0 and 1, such as 0.95, not {self.recall}")
        if self.task != "classification":
            kinds[self.label] = "number" if self.regression else "set"
        self.regression = kinds.get(self.label) == "number"
        return files.read_pool(
            pool,
            self.label,
            self.labels,
            self._dialect,
            array=self.key,
            kinds=kinds,
            folders=self.folder_labels,
            text_model=self.text_model,
            picture_model=self.picture_model,
            needs_column=needs_column and not files.journal_path(pool, self.label).exists(),
        )

    def read_like(self, path: Path | None, pool: "files.Data") -> "files.Data | None":
        """Other data of the pool's kind."""
        from ital_jax import files

        return files.read_data(path, self._dialect, self.key, pool) if path else None

    def class_to_find(self, entries: "list[Entry]") -> Hashable | None:
        """The class of `--find` as the labels spell it; or "relevant", if that is the only class."""
        from ital_jax.tables import folded, tidy

        classes = {folded(entry.label): entry.label for entry in entries if isinstance(entry.label, str)}
        if self.find is None:
            return classes["relevant"] if set(classes) == {"relevant"} else None
        if folded(self.find) not in classes and len(classes) > 1:
            raise ValueError(
                f"no row has the label {self.find!r} of --find; the classes are {', '.join(classes.values())}"
            )
        return classes.get(folded(self.find), tidy(self.find))

    def open(self, pool: Path, needs_column: bool = True) -> "tuple[Learner, files.Data, files.Journal]":
        """A learner that has been told all the answers, the pool, and its journal. How they were read is said."""
        from ital_jax import Learner, files

        data, given = self.read_pool(pool, needs_column)
        target, journal = self.read_like(self.target, data), files.Journal(pool, self.label, data, given)
        options: dict[str, Any] = {"task": self.task, "find": self.class_to_find(journal.entries), "seed": self.seed}
        learner = Learner(data.points, target and target.points, schema=data.schema, **options)
        learner.tell_entries(journal.entries)
        learner.audit_plan = journal.audit
        _describe(learner, [*data.notes, *(target.notes if target else ()), *journal.notes])
        return learner, data, journal

    @property
    def _dialect(self) -> "files.Dialect":
        from ital_jax import files

        return files.Dialect(self.encoding, self.delimiter, self.decimal, self.dates, self.sheet)


def takes_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of `Inputs` as options, in place of the command's parameter `inputs`."""
    shared = inspect.signature(Inputs).parameters
    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "inputs"]

    @functools.wraps(command)
    def run(**options: Any) -> None:
        inputs = Inputs(**{name: options.pop(name) for name in shared})
        command(inputs=inputs, **options)

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*own, *shared.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _describe(learner: "Learner", notes: list[str]) -> None:
    """Say how the files were read, and what answers they hold."""
    from ital_jax import IRRELEVANT, SKIP, files

    answers = list(learner.answers.values())
    irrelevant, skipped = answers.count(IRRELEVANT), answers.count(SKIP)
    labelled = len(answers) - irrelevant - skipped
    say(f"{len(learner):,} rows: {labelled:,} labelled, {irrelevant:,} irrelevant, {skipped:,} skipped.")
    for line in [*notes, *files.describe_classes(answers)]:
        say(line)
    if agreement := learner.agreement():
        say(f"{agreement.rows:,} rows have several answers, and {agreement.share:.0%} of their pairs agree.")
