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

    def read_pool(self, pool: Path) -> "tuple[files.Data, dict[int, Hashable]]":
        """The pool and its answers by row. How it was read is said on stderr."""
        from ital_jax import files

        if malformed := [choice for choice in self.kind or () if "=" not in choice]:
            raise ValueError(f"--kind takes a column and its kind, as in --kind zip=category, not {malformed[0]!r}")
        kinds = dict.fromkeys(self.ignore or (), "unused") | dict(choice.rsplit("=", 1) for choice in self.kind or ())
        if self.regression:
            kinds[self.label] = "number"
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
        )

    def read_like(self, path: Path | None, pool: "files.Data") -> "files.Data | None":
        """Other data of the pool's kind."""
        from ital_jax import files

        return files.read_data(path, self._dialect, self.key, pool) if path else None

    def learner(self, pool: "files.Data", answers: dict[int, Hashable], target: "files.Data | None") -> "Learner":
        """A learner that has been told the answers."""
        from ital_jax import Learner

        task = "regression" if self.regression else "classification"
        learner = Learner(pool.points, target and target.points, task=task, schema=pool.schema, seed=self.seed)
        learner.tell(list(answers), list(answers.values()))
        return learner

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


def describe(learner: "Learner", *data: "files.Data | None") -> None:
    """Say how the files were read, and what answers they hold."""
    from ital_jax import IRRELEVANT, SKIP, files

    answers = list(learner.answers.values())
    irrelevant, skipped = answers.count(IRRELEVANT), answers.count(SKIP)
    labelled = len(answers) - irrelevant - skipped
    say(f"{len(learner):,} rows: {labelled:,} labelled, {irrelevant:,} irrelevant, {skipped:,} skipped.")
    for line in [*(note for part in data if part for note in part.notes), *files.describe_classes(answers)]:
        say(line)
