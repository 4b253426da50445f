"""`ital suggest` and `ital predict`: the loop on a user's own files."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from ital_jax._checks import check_count
from ital_jax._storage import cache_folder
from ital_jax.cli._inputs import Inputs, Pool, takes_inputs
from ital_jax.cli._process import Out, cache_compilations, rounded, say
from ital_jax.cli._reporting import say_audit, say_progress


@takes_inputs
def suggest(
    inputs: Inputs,
    pool: Pool,
    n: Annotated[int, Option("-n", help="How many rows to suggest.")] = 10,
    audit: Annotated[
        bool, Option("--audit", help="Draw the rows for an audit, whose figures can be published. It goes on if begun.")
    ] = False,
    new_audit: Annotated[bool, Option("--new-audit", help="Begin another audit, of the model as it is now.")] = False,
    review: Annotated[bool, Option("--review", help="Print the labels that look wrong, in place of new rows.")] = False,
    out: Out = None,
    contact_sheet: Annotated[
        Path | None, Option(help="Where to show picked pictures. Default: the cache folder.")
    ] = None,
) -> None:
    """Print the rows to label next. Type their labels into your file, and run it again."""
    check_count("-n", n, 1, 4096)
    if review and (audit or new_audit):
        raise ValueError("give --review or --audit, not both")
    cache_compilations()
    from ital_jax import files

    files.check_destination(out, inputs.paths(pool))
    files.check_destination(contact_sheet, inputs.paths(pool), picture=True)
    learner, data, journal = inputs.open(pool)
    if review:
        suspects = learner.suspects()[:n]
        rows = [suspect.row for suspect in suspects]
        given, instead = ([files.label_text(suspect[part]) for suspect in suspects] for part in (1, 2))
        table = files.rows_table(
            data, rows, given=given, instead=instead, surprise=rounded(s.surprise for s in suspects)
        )
    elif audit or new_audit:
        learner.audit_plan = None if new_audit else learner.audit_plan
        rows = learner.ask(n, audit=True).tolist()
        if learner.audit_plan and learner.audit_plan is not journal.audit:
            journal.begin_audit(learner.audit_plan)
        table = files.rows_table(data, rows)
    else:
        rows = learner.ask(n).tolist()
        table = files.rows_table(data, rows, score=rounded(learner.score(rows)))
        if learner.find is not None and rows:
            with suppress(OSError):  # Without their order, the test of recall is only more cautious.
                journal.asked(rows)
    files.write_table(table, out)
    if not rows:
        say("No label looks wrong." if review else "Every row has an answer.")
    elif data.pictures:
        names, sheet = [data.pictures.names[row] for row in rows], contact_sheet or cache_folder() / "picks.png"
        with suppress(*(() if contact_sheet else (OSError,))):  # A cache that cannot be written is done without.
            files.contact_sheet(pool, names, sheet, data.pictures)
            say(f"The picks are shown in {sheet}")
    elif not learner.answers and data.schema:
        what = learner.likelihood.hint if learner.find is None else learner.find
        say(f"In the column {inputs.label!r} of these lines, type {what}, irrelevant or skip. Then run this again.")
    say_progress(learner, inputs.recall)
    say_audit(learner)


@takes_inputs
def predict(
    inputs: Inputs,
    pool: Pool,
    on: Annotated[Path | None, Option(help="The rows to predict, of the pool's kind. Default: the pool.")] = None,
    full: Annotated[
        bool, Option("--full", help="Write the finished sheet: all your columns, with given labels kept and marked.")
    ] = False,
    out: Out = None,
) -> None:
    """Predict labels from those in the pool. Each gets a confidence, and the chance that it is relevant at all."""
    cache_compilations()
    from ital_jax import IRRELEVANT, files

    files.check_destination(out, (on, *inputs.paths(pool)))
    learner, data, _ = inputs.open(pool)
    if new := inputs.read_like(on, data):
        for note in new.notes:
            say(note)
    if learner.likelihood.exclusive and len({*learner.classes, *({IRRELEVANT} & {*learner.answers.values()})}) < 2:
        raise ValueError(f"a prediction needs two different labels, and the pool has {len(learner.classes)}")
    if full:
        table = files.finished_sheet(learner, new or data, inputs.label, is_pool=not new)
    else:
        table = files.predictions_table(learner, new or data, is_pool=not new)
        if "chance" in table:
            table = table.sort_values("chance", ascending=False, kind="stable")
    files.write_table(table, out)
    if unfamiliar := (table["unfamiliar"] == "yes").sum() if "unfamiliar" in table else 0:
        say(f"{unfamiliar:,} rows are unlike any that is labelled, and are marked as unfamiliar.")
    say_progress(learner, inputs.recall)
    say_audit(learner)
