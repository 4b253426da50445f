"""`ital suggest` and `ital predict`: the loop on a user's own files."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ital_jax._checks import check_count, check_name
from ital_jax._storage import cache_folder
from ital_jax.cli._process import Key, Out, Seed, cache_compilations, rounded, say

if TYPE_CHECKING:
    from ital_jax import Learner, files

Pool = Annotated[
    Path, Argument(help="A table (CSV, TSV, xlsx, Parquet), embeddings (.npy, .npz) or a folder of pictures.")
]
Target = Annotated[
    Path | None,
    Option(help="Unlabelled examples of the data that matters, of the pool's kind. Default: 100 pool rows."),
]
Label = Annotated[
    str, Option(help="The column of labels. A cell is empty, a class, 'irrelevant', or 'skip' if you cannot tell.")
]
Labels = Annotated[Path | None, Option(help="For embeddings or pictures: a table of labels, by `row` or by `file`.")]
Ignore = Annotated[
    list[str] | None, Option(metavar="<column>", help="A column that is no feature, such as notes; repeat it for more.")
]
Regression = Annotated[bool, Option("--regression", help="The labels are measurements, not classes.")]
Encoding = Annotated[str, Option(help="The encoding of text tables.")]
Delimiter = Annotated[str | None, Option(help="Between the cells of text tables. Default: worked out.")]
Decimal = Annotated[str | None, Option(help="The decimal mark, '.' or ','. Default: worked out.")]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook. Default: the first.")]


def _start(
    pool: Path,
    others: list[Path | None],
    label: str,
    labels: Path | None,
    ignore: list[str] | None,
    regression: bool,
    dialect: tuple,
    key: str | None,
    seed: int,
) -> "tuple[Learner, files.Data, list[Any]]":
    """A learner that has been told the pool's labels, the pool, and the data of `others`, whose first is the target."""
    from ital_jax import IRRELEVANT, SKIP, Learner, files

    dialect = files.Dialect(*dialect)
    check_name("decimal mark", dialect.decimal or ".", (".", ","))
    data, answers = files.read_pool(pool, label, labels, dialect, array=key, ignore=ignore or (), regression=regression)
    rest = [files.read_data(path, dialect, key, data) if path else None for path in others]
    learner = Learner(
        data.points, rest[0].points if rest[0] else None, model="linear" if regression else None, seed=seed
    )
    learner.tell(list(answers), list(answers.values()))
    irrelevant, skipped = (list(answers.values()).count(answer) for answer in (IRRELEVANT, SKIP))
    labelled = len(answers) - irrelevant - skipped
    kinds = "" if regression else f" in {len(learner.classes)} classes"
    say(f"{len(learner):,} rows: {labelled:,} labelled{kinds}, {irrelevant} irrelevant, {skipped} skipped.")
    if data.ids and not pool.is_dir():
        say(f"Taken for IDs, not features: {', '.join(data.ids)}.")
    return learner, data, rest


def suggest(
    pool: Pool,
    target: Target = None,
    label: Label = "label",
    n: Annotated[int, Option("-n", help="How many rows to suggest.")] = 10,
    labels: Labels = None,
    ignore: Ignore = None,
    regression: Regression = False,
    out: Out = None,
    contact_sheet: Annotated[
        Path | None, Option(help="Where to show picked pictures. Default: the cache folder.")
    ] = None,
    encoding: Encoding = "utf-8",
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    key: Key = None,
    seed: Seed = 0,
) -> None:
    """Print the rows to label next. Type their labels into your file, and run it again."""
    check_count("-n", n, 1, 4096)
    cache_compilations()
    from ital_jax import files

    for destination in (out, contact_sheet):
        files.check_destination(destination, (pool, target, labels))
    learner, data, _ = _start(
        pool, [target], label, labels, ignore, regression, (encoding, delimiter, decimal, sheet), key, seed
    )
    rows = learner.ask(n)
    table = data.about.iloc[rows].copy()
    table.insert(0, "row", rows)
    table.insert(1 + ("line" in table), "score", rounded(learner.score(rows)))
    files.write_csv(table, out)
    if not len(rows):
        say("Every row has an answer.")
    elif not learner.answers and "line" in table:
        say(f"In the column {label!r} of these lines, type a class, irrelevant or skip. Then run this again.")
    elif pool.is_dir():
        contact_sheet = contact_sheet or cache_folder() / "picks.png"
        files.contact_sheet(pool, table["file"].tolist(), contact_sheet)
        say(f"The picks are shown in {contact_sheet}")
    if not math.isnan(error := learner.expected_error()):
        say(f"Left to gain: the model expects {error:.1%} of the target to be wrong; more if a class is unseen.")


def predict(
    pool: Pool,
    on: Annotated[Path | None, Option(help="The rows to predict, of the pool's kind. Default: the pool.")] = None,
    target: Annotated[Path | None, Option(help="Examples of the data that matters. Default: the rows of --on.")] = None,
    label: Label = "label",
    labels: Labels = None,
    ignore: Ignore = None,
    regression: Regression = False,
    out: Out = None,
    encoding: Encoding = "utf-8",
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    key: Key = None,
    seed: Seed = 0,
) -> None:
    """Predict labels from those in the pool. Each gets a confidence, and the chance that it is relevant at all."""
    cache_compilations()
    import pandas as pd

    from ital_jax import files

    files.check_destination(out, (pool, on, target, labels))
    others: list[Path | None] = [target, on] if target and on else [target or on]
    learner, data, rest = _start(
        pool, others, label, labels, ignore, regression, (encoding, delimiter, decimal, sheet), key, seed
    )
    data = rest[-1] if on else data
    if regression:
        columns: dict[str, Any] = {"prediction": rounded(learner.predict(data.points), 7)}
    else:
        if len(learner.classes) < 2:
            raise ValueError(
                f"a prediction needs labels of two classes or more, and the pool has {len(learner.classes)}"
            )
        probs = learner.predict_proba(data.points)
        columns = {
            "prediction": [learner.classes[best] for best in probs.argmax(1)],
            "confidence": probs.max(1).round(4),
            "relevant": learner.relevance(data.points).round(4),
        }
    names = data.about[[name for name in data.about if name in ("line", *data.ids)]]
    files.write_csv(pd.DataFrame(columns).join(names).reset_index(names="row"), out)
