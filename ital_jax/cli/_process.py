"""What the commands share."""

import os
import re
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ital_jax._storage import KEEP_WORK, cache_folder, trim_cache

_MOST_COMPILED_BYTES = 500 * 10**6
_CACHE_FAULT = re.compile(r"Error (reading|writing) persistent compilation cache entry for '(.*?)'")

Out = Annotated[
    Path | None,
    Option(help="The file to write: .csv, .tsv, .csv.gz, .xlsx, .ods, .parquet or .jsonl. Default: CSV on stdout."),
]
Key = Annotated[str | None, Option(help="The array to read from a .npz file that holds several.")]
Seed = Annotated[int, Option(help="The source of all randomness.")]


def say(message: str) -> None:
    print(message, file=sys.stderr)


def rounded(values: Iterable[float], digits: int = 4) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values]


def cache_compilations() -> None:
    """Keep compiled code between commands: small jobs are mostly compilation. Call it before JAX is imported."""
    folder = cache_folder() / "compiled"
    trim_cache(folder, _MOST_COMPILED_BYTES)  # JAX's own limit would read the whole folder at every write.
    os.environ[KEEP_WORK] = "1"
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Otherwise JAX claims most of a GPU's memory.
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder)) == str(folder):  # A user's own is left alone.
        _heal_compilations(folder)


def _heal_compilations(folder: Path) -> None:
    """Delete an entry when JAX warns that it cannot read or write it.

    JAX then compiles the function and stores it afresh. Left alone, it would keep the entry and warn at every command.
    """
    show_other = warnings.showwarning

    def show(message: Warning | str, *details: Any, **named: Any) -> None:
        fault = _CACHE_FAULT.match(str(message))
        if fault is None:
            show_other(message, *details, **named)
            return
        with suppress(OSError):
            for entry in folder.iterdir():
                if entry.name.startswith(f"{fault[2]}-"):
                    entry.unlink(missing_ok=True)

    warnings.filterwarnings("always", _CACHE_FAULT.pattern)
    warnings.showwarning = show  # type: ignore[assignment]
