"""A sweep's folder: `settings.json`, and one file under `runs/` for each run. See `docs/formats.md`."""

from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from ital_jax._digest import code_digest
from ital_jax._storage import read_record, write_record
from ital_jax.sweeps._settings import Settings

_VERSION = 1
_LIBRARIES = ("ital-jax", "jax", "jaxlib", "flax", "optax", "numpy", "scikit-learn")
BACKTEST = "backtest.json"
COLUMNS = ["criterion", "seed", "calls", "accuracy", "log_loss", "relevant"]


def read_settings(folder: Path | str) -> Settings:
    """The settings of the sweep in `folder`.

    Args:
        folder: The folder of a run.

    Returns:
        The settings.

    Raises:
        ValueError: If the folder holds no sweep, or one of a later format.
    """
    path = Path(folder) / "settings.json"
    if not path.exists():
        raise ValueError(f"{folder} holds no run: there is no {path.name} in it")
    fields = read_record(path, "ital sweep", _VERSION)["settings"]
    return Settings(**{**fields, "criteria": tuple(fields["criteria"])})


def made_by_this_code(folder: Path | str) -> bool:
    """Whether all of the sweep in `folder` was made by code with this `code_digest`.

    Args:
        folder: The folder of a run.

    Returns:
        True if this code may resume it.

    Raises:
        ValueError: If the folder holds no sweep, or one of a later format.
    """
    paths = [run_path(Path(folder), *run) for run in read_settings(folder).runs()]
    sweep = read_record(Path(folder) / "settings.json", "ital sweep", _VERSION)
    records = [sweep, *(read_run(path) for path in paths if path.exists())]
    return all(record.get("code") == code_digest() for record in records)


def check_code(folder: Path) -> None:
    if not made_by_this_code(folder):
        raise ValueError(
            f"{folder} holds a run made by other code (another version of ital_jax, or edited source); "
            "use another folder. `ital report` still opens this one"
        )


def claim(folder: Path, settings: Settings) -> None:
    """Make `folder` this sweep's, unless it holds other results."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        _claim(folder, settings)
        (folder / "runs").mkdir(exist_ok=True)


def _claim(folder: Path, settings: Settings) -> None:
    if (folder / "settings.json").exists():
        stored, wanted = asdict(read_settings(folder)), asdict(settings)
        if differences := [
            f"{name} {stored[name]}, not {value}" for name, value in wanted.items() if stored[name] != value
        ]:
            raise ValueError(f"{folder} holds a run with other settings ({'; '.join(differences)}); use another folder")
        check_code(folder)
        return
    check_unused(folder)
    write_record(
        folder / "settings.json", "ital sweep", _VERSION, {"code": code_digest(), "settings": asdict(settings)}
    )


def check_unused(folder: Path) -> None:
    for name in ("runs", "curves.csv", "curves.png", "table.md", "settings.json", BACKTEST):
        if (folder / name).exists():
            raise ValueError(f"{folder} already holds {name}, which is not from this run; use another folder")


def run_path(folder: Path, criterion: str, seed: int) -> Path:
    return folder / "runs" / f"{criterion}-{seed}.json"


def read_run(path: Path) -> dict[str, Any]:
    """A run's `rows`, `labels`, `curve` and `libraries`, which are empty if it has not started."""
    return read_record(path, "ital run", _VERSION) if path.exists() else {"rows": [], "curve": [], "libraries": []}


def write_run(path: Path, run: dict[str, Any]) -> None:
    write_record(path, "ital run", _VERSION, {"code": code_digest(), **run})


def libraries() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def read_curves(folder: Path | str) -> pd.DataFrame:
    """Every point measured so far by the sweep in `folder`.

    Args:
        folder: The folder of a run.

    Returns:
        The curves, as `report.table` takes them.

    Raises:
        ValueError: If the folder holds no sweep, or one of a later format.
    """
    settings = read_settings(folder)
    runs = sorted(settings.runs(), key=lambda run: settings.criteria.index(run[0]))
    points = [[*run, *point] for run in runs for point in read_run(run_path(Path(folder), *run))["curve"]]
    return pd.DataFrame(points, columns=COLUMNS)
