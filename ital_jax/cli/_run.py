"""`ital run` and `ital report`: simulated active learning on benchmark data."""

import hashlib
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ital_jax.cli._process import cache_compilations


def run(
    data: Annotated[
        str,
        Option(
            help="digits (no download), mnist, mnist+fashion, emnist, emnist+fashion, cifar10, "
            "cifar10+svhn, usps, usps-clean or usps-zero."
        ),
    ] = "digits",
    protocol: Annotated[str, Option(help="best, or thesis for the thesis's model, initial labels and rules.")] = "best",
    model: Annotated[
        str | None,
        Option(help="manifold, gp, gp-nuts, gp-svi, mlp, cnn, resnet or resnet-frozen. Default: the protocol's."),
    ] = None,
    criterion: Annotated[
        list[str] | None,
        Option(
            metavar="<str>",
            help="random, entropy, coreset, bald, epig, dial; by model also ual, ial or margin. Repeat it to compare. "
            "Default: the model's own, and random.",
        ),
    ] = None,
    calls: Annotated[int, Option(help="Oracle calls in each run, the initial labels included.")] = 40,
    seeds: Annotated[int, Option(help="Runs of each criterion.")] = 3,
    seed: Annotated[int, Option(help="The first seed.")] = 0,
    batch: Annotated[int | None, Option(help="Rows asked for in each round. Default: the protocol's.")] = None,
    temperature: Annotated[float | None, Option(help="Divides the logits of a network's samples.")] = None,
    workers: Annotated[int, Option(help="Local processes to share the runs.")] = 1,
    slurm: Annotated[bool, Option("--slurm", help="Submit each run as a Slurm job.")] = False,
    slurm_minutes: Annotated[
        int | None, Option(help="Each job's time limit, at which it is requeued. Default: 1440.")
    ] = None,
    slurm_memory: Annotated[int | None, Option(help="Each job's memory in GB. Default: 16.")] = None,
    slurm_gpus: Annotated[int | None, Option(help="Each job's GPUs. Default: 0.")] = None,
    slurm_cores: Annotated[int | None, Option(help="Each job's cores. Default: 4.")] = None,
    out: Annotated[Path | None, Option(help="The folder for the results. Default: a folder under results/.")] = None,
) -> None:
    """Compare criteria on data whose labels are known. The same command resumes a run that was cut off."""
    cache_compilations()
    from rich.console import Console
    from rich.progress import Progress

    from ital_jax import report, sweeps

    settings = sweeps.Settings(
        data, protocol, model, tuple(criterion or ()), calls, seeds, seed, batch, temperature=temperature
    )
    options = {"minutes": slurm_minutes, "memory": slurm_memory, "gpus": slurm_gpus, "cores": slurm_cores}
    resources = {name: value for name, value in options.items() if value is not None}
    if resources and not slurm:
        raise ValueError(f"--slurm-{next(iter(resources))} needs --slurm")
    settings_digest = hashlib.sha256(repr(settings).encode()).hexdigest()[:6]
    out = out or Path("results") / f"{data}-{settings_digest}-{sweeps.code_digest()}"
    console, tenths = Console(stderr=True), set[int]()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(f"{data}: oracle calls", total=None)

        def progress(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            if not console.is_terminal and 10 * done // total not in tenths:
                tenths.add(10 * done // total)
                print(f"{done} of {total} oracle calls", file=sys.stderr)

        curves = sweeps.run(settings, out, progress, workers=workers, slurm=slurm and sweeps.Slurm(**resources))
    print(report.write(curves, out, data), end="")
    print(f"Brackets are 95% intervals over seeds. The curves, settings and plot are in {out}", file=sys.stderr)


def report(
    folder: Annotated[Path, Argument(help="The folder of an `ital run`.")],
    level: Annotated[
        list[float] | None,
        Option(min=0, max=1, metavar="<float>", help="An accuracy for the table; repeat it for more."),
    ] = None,
) -> None:
    """Rebuild a run's table and plot. The run need not have finished."""
    from ital_jax import report, sweeps

    print(report.write(sweeps.read_curves(folder), folder, sweeps.read_settings(folder).data, level or None), end="")
    if not sweeps.made_by_this_code(folder):
        print("These results were made by other code: another version of ital_jax, or edited source.", file=sys.stderr)
