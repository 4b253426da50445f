"""`ital sample`: a table to try the commands on."""

from pathlib import Path

from ital_jax.cli._process import say

_LABELLED_EVERY = 30  # rows


def sample() -> None:
    """Write a table of penguins to try the commands on, with a few species filled in, and a copy that has them all."""
    from ital_jax import datasets, files

    table = datasets.penguins()
    few = table.assign(species=table["species"][::_LABELLED_EVERY])
    tables = {Path("penguins.csv"): few, Path("penguins-labelled.csv"): table}
    for path in tables:
        if path.exists():
            raise ValueError(f"{path} exists already, and may hold your labels; remove it, or use another folder")
    for path, content in tables.items():
        files.write_table(content, path)
    say(f"Wrote penguins.csv, in which {few['species'].count()} of {len(few)} rows have a species.")
    say("penguins-labelled.csv has them all. The data is by Gorman, Horst and Hill (CC0).")
