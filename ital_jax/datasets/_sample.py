"""The table that ships with the package."""

from importlib import resources

import pandas as pd


def penguins() -> pd.DataFrame:
    """The Palmer penguins (Gorman, Horst and Hill; CC0): 344 birds of three species, with a few missing values.

    Returns:
        A table whose column `species` holds the labels. Its rows are sorted by them.

    Examples:
        >>> penguins()["species"].value_counts().to_dict()
        {'Adelie': 152, 'Gentoo': 124, 'Chinstrap': 68}
    """
    with (resources.files(__package__) / "penguins.csv").open("rb") as file:
        return pd.read_csv(file)
