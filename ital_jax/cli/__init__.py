"""The `ital` command. Its modules import the rest of the package only once a command runs, so `--help` is quick."""

import gc
import sys
import warnings
from typing import Annotated

import typer

from ital_jax.cli import _label, _page, _run, _sample, _score
from ital_jax.cli._interrupt import quiet_interrupt

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)
for _command in (_sample.sample, _page.label, _label.suggest, _label.predict, _score.score, _run.run, _run.report):
    app.command()(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("ital_jax", version("ital-jax"))
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Information-theoretic active learning: what to label next."""


def main() -> None:
    """Run the command. Bad input ends with one line on stderr and exit status 2, and Ctrl-C with 130."""
    warnings.formatwarning = lambda message, *_, **__: f"ital: {message}\n"
    gc.set_threshold(200_000)  # Imports make many objects and no garbage, and collecting took a tenth of a command.
    try:
        with quiet_interrupt():
            app(prog_name="ital")
    except (ValueError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        print("ital:", " ".join(cause.split()), file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # Otherwise Python would look through every object once more as it exits.
