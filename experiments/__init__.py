"""The measurements behind the docs. Run one from the repository's root: `python -m experiments.labels.efficiency`."""
