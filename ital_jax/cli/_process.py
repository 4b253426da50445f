"""What the commands share."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Option

from ital_jax._storage import cache_folder

Out = Annotated[Path | None, Option(help="The CSV file to write. Default: stdout.")]
Key = Annotated[str | None, Option(help="The array to read from a .npz file that holds several.")]
Seed = Annotated[int, Option(help="The source of all randomness.")]


def say(message: str) -> None:
    print(message, file=sys.stderr)


def rounded(values: Iterable[float], digits: int = 4) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values]


def cache_compilations() -> None:
    """Keep compiled code between commands: small jobs are mostly compilation. Call it before JAX is imported."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder() / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
