"""What the scripts share: where results go, and side-by-side timing."""

import io
import json
import os
import platform
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from ital_jax import report, sweeps

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # On a GPU, the peers need memory too.

RESULTS = Path(__file__).parent.parent / "docs" / "results"
# Results are kept apart by the code that made them: the package's, and that of these scripts.
RUNS = RESULTS.parent.parent / "runs" / sweeps.code_digest(Path(__file__).parent)


def publish(name: str, rows: list[dict] | pd.DataFrame, note: str = "") -> None:
    """Print a table, and put it between `<!-- name -->` and `<!-- end -->` in the docs."""
    text = report.markdown(pd.DataFrame(rows).fillna("")) + (f"\n{note}\n" if note else "")
    print(text)
    for page in RESULTS.parent.rglob("*.md"):
        before, marker, rest = page.read_text(encoding="utf-8").partition(f"<!-- {name} -->\n")
        if marker:
            page.write_text(f"{before}{marker}\n{text}\n{rest[rest.index('<!-- end -->') :]}", encoding="utf-8")


def spread(values, digits: int = 3) -> str:
    """The mean and its standard error."""
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.{digits}f}"


def seconds(work: Callable) -> float:
    start = time.perf_counter()
    if getattr(jax.block_until_ready(work()), "is_cuda", False):
        sys.modules["torch"].cuda.synchronize()
    return time.perf_counter() - start


def timings(work: Callable, repeats: int = 3, budget: float = 1.5) -> np.ndarray:
    """The first call's seconds, then those of `repeats` to 50 more."""
    times = [seconds(work)]
    while len(times) <= repeats or (sum(times[1:]) < budget and len(times) <= 50):
        times.append(seconds(work))
    return np.array(times)


def race(work: str, ours: Callable, against: str, *forms: Callable, repeats: int = 3) -> dict:
    """Our time beside that of the fastest form of a peer: the median and quartiles of the warm calls."""
    peer = min((timings(form, repeats)[1:] for form in forms), key=np.median)
    time.sleep(0.3)  # The peer's threads spin for a while after their work.
    cold, *warm = timings(ours)

    def show(times) -> str:
        low, median, high = (
            f"{value:.3g}" if value < 100 else f"{value:,.0f}" for value in 1e3 * np.quantile(times, [0.25, 0.5, 0.75])
        )
        return f"{median} ({low} to {high})"

    row = {"work": work, "ours, ms": show(warm), "first call, s": f"{cold:.1f}", "against": against}
    row |= {"theirs, ms": show(peer), "speed-up": f"{np.median(peer) / np.median(warm):.1f}x"}
    print(*row.values(), sep=" | ", file=sys.stderr)
    return row


def machine() -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    kind = f"{cores} {platform.machine()} core" + "s" * (cores != 1)
    device = kind if jax.default_backend() == "cpu" else jax.devices()[0].device_kind
    return f"Measured with JAX {jax.__version__} on {device}."


def figure(columns: int = 1, rows: int = 1, size: tuple[float, float] = (4.6, 3.6)):
    """The axes of a new figure."""
    return Figure((columns * size[0], rows * size[1]), layout="constrained").subplots(rows, columns)


def save(name: str, axes) -> None:
    """Store the figure of `axes` as a small PNG."""
    np.ravel(axes)[0].figure.savefig(file := io.BytesIO(), dpi=90)
    Image.open(file).convert("RGB").quantize(128, dither=Image.Dither.NONE).save(RESULTS / f"{name}.png", optimize=True)


def compare(make: Callable, model, criteria: Iterable[str], seeds: int, calls: int) -> pd.DataFrame:
    """`sweeps.compare` from the tasks' initial labels, with a column of errors."""
    curves = sweeps.compare(make, criteria, calls=calls, seeds=seeds, start=True, model=model)
    return curves.assign(error=1 - curves["accuracy"])


def errors_at(curves: pd.DataFrame, setting: str, *calls: int) -> list[dict]:
    """Table rows: each criterion's error after these numbers of calls."""
    return [
        {"setting": setting, "calls": at}
        | {
            name: spread(group["error"])
            for name, group in curves[curves["calls"] == at].groupby("criterion", sort=False)
        }
        for at in calls
    ]


def stored(function: Callable, *arguments, **options):
    """`function(*arguments, **options)`, kept as JSON under `RUNS` so that a script resumes."""
    name = " ".join(map(str, [*arguments, *(f"{key}={value}" for key, value in options.items())]))
    path = RUNS / function.__name__ / f"{name}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(function(*arguments, **options)))
        path.with_suffix(".part").replace(path)
    return json.loads(path.read_text())
