"""`ital suggest` and `ital predict`: the loop on a user's own files."""

import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ital_jax._checks import check_count
from ital_jax._storage import cache_folder
from ital_jax.cli._inputs import Inputs, Pool, describe, takes_inputs
from ital_jax.cli._process import Out, cache_compilations, rounded, say

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = 8  # columns by which a person recognises a row


@takes_inputs
def suggest(
    inputs: Inputs,
    pool: Pool,
    n: Annotated[int, Option("-n", help="How many rows to suggest.")] = 10,
    out: Out = None,
    contact_sheet: Annotated[
        Path | None, Option(help="Where to show picked pictures. Default: the cache folder.")
    ] = None,
) -> None:
    """Print the rows to label next. Type their labels into your file, and run it again."""
    check_count("-n", n, 1, 4096)
    cache_compilations()
    from ital_jax import files

    files.check_destination(out, (pool, inputs.target, inputs.labels))
    files.check_destination(contact_sheet, (pool, inputs.target, inputs.labels), picture=True)
    data, answers = inputs.read_pool(pool)
    target = inputs.read_like(inputs.target, data)
    learner = inputs.learner(data, answers, target)
    describe(learner, data, target)
    rows = learner.ask(n)
    used = {column.name for column in data.schema.used} if data.schema else set()
    shown = [*data.ids, *(name for name in data.cells if name in used)][:_SHOWN]
    results = {"row": rows, **_lines(data.cells.iloc[rows]), "score": rounded(learner.score(rows))}
    files.write_table(_beside(results, data.cells.iloc[rows][shown]), out)
    if not len(rows):
        say("Every row has an answer.")
    elif data.pictures:
        names, sheet = [data.pictures.names[row] for row in rows], contact_sheet or cache_folder() / "picks.png"
        with suppress(*(() if contact_sheet else (OSError,))):  # A cache that cannot be written is done without.
            files.contact_sheet(pool, names, sheet, data.pictures)
            say(f"The picks are shown in {sheet}")
    elif not answers and data.schema:
        what = "a number" if inputs.regression else "a class"
        say(f"In the column {inputs.label!r} of these lines, type {what}, irrelevant or skip. Then run this again.")
    if not math.isnan(error := learner.expected_error()):
        say(f"Left to gain: the model expects {error:.1%} of the target to be wrong; more if a class is unseen.")


@takes_inputs
def predict(
    inputs: Inputs,
    pool: Pool,
    on: Annotated[Path | None, Option(help="The rows to predict, of the pool's kind. Default: the pool.")] = None,
    out: Out = None,
) -> None:
    """Predict labels from those in the pool. Each gets a confidence, and the chance that it is relevant at all."""
    cache_compilations()
    from ital_jax import IRRELEVANT, files

    files.check_destination(out, (pool, on, inputs.target, inputs.labels))
    data, answers = inputs.read_pool(pool)
    target, new = inputs.read_like(inputs.target, data), inputs.read_like(on, data)
    learner = inputs.learner(data, answers, target or new)
    describe(learner, data, target, new)
    data = new or data
    results: dict[str, Any] = {"row": range(len(data.cells))}
    if inputs.regression:
        results["prediction"] = rounded(learner.predict(data.points), 7)
    else:
        if len(learner.classes) + (IRRELEVANT in answers.values()) < 2:
            raise ValueError(f"a prediction needs two different labels, and the pool has {len(learner.classes)}")
        probs = learner.predict_proba(data.points)
        results["prediction"] = [learner.classes[best] for best in probs.argmax(1)]
        results["confidence"] = probs.max(1).round(4)
        results["relevant"] = learner.relevance(data.points).round(4)
    files.write_table(_beside(results | _lines(data.cells), data.cells[data.ids[:_SHOWN]]), out)


def _lines(cells: "pd.DataFrame") -> dict[str, Any]:
    return {"line": cells.index} if cells.index.name == "line" else {}


def _beside(results: dict[str, Any], cells: "pd.DataFrame") -> "pd.DataFrame":
    """Our columns, then the user's. One of theirs that has the name of one of ours is marked."""
    import pandas as pd

    theirs = cells.rename(columns=lambda name: f"{name} (file)" if name.casefold() in results else name)
    return pd.concat([pd.DataFrame(results), theirs.reset_index(drop=True)], axis=1)
