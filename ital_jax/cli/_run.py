"""`ital run` and `ital report`: simulated active learning on benchmark data, or on a user's labelled file."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ital_jax.cli._inputs import Inputs, takes_inputs
from ital_jax.cli._process import cache_compilations, say

_WHERE = "Brackets are 95% intervals over seeds. The curves, settings and plot are in {}"


@takes_inputs
def run(
    inputs: Inputs,
    data: Annotated[
        str,
        Option(
            help="Your own labelled file, for a back-test; or digits (no download), mnist, mnist+fashion, emnist, "
            "emnist+fashion, cifar10, cifar10+svhn, usps, usps-clean or usps-zero."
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
            help="random, entropy, margin, bald, epig, dial, coreset, badge, bait, typiclust, maxherding, uherding, "
            "lcmd, itl or vtl; by model also ual or ial; or power- before a score's name. Repeat it to compare. "
            "Default: the model's own, random, and for a file forest.",
        ),
    ] = None,
    calls: Annotated[
        int | None, Option(help="Oracle calls in each run, the initial labels included. Default: 40; for a file, 200.")
    ] = None,
    seeds: Annotated[
        int | None, Option(help="Runs of each criterion, from --seed on. Default: 3; for a file, 5.")
    ] = None,
    batch: Annotated[
        int | None, Option(help="Rows asked for in each round. Default: the protocol's; for a file, 10.")
    ] = None,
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
    from ital_jax import datasets, report, sweeps

    options = {"minutes": slurm_minutes, "memory": slurm_memory, "gpus": slurm_gpus, "cores": slurm_cores}
    resources = {name: value for name, value in options.items() if value is not None}
    if resources and not slurm:
        raise ValueError(f"--slurm-{next(iter(resources))} needs --slurm")
    if data not in datasets.TASKS:
        if not Path(data).exists():
            raise ValueError(f"unknown data {data!r}; choose from {', '.join(datasets.TASKS)}, or give a file")
        if protocol != "best" or temperature is not None or workers != 1 or slurm:
            raise ValueError("--protocol, --temperature, --workers and --slurm are for the built-in data, not a file")
        first = inputs.seed
        sizes = {"calls": calls, "batch": batch, "seeds": range(first, first + (5 if seeds is None else seeds))}
        _backtest(inputs, Path(data), out, criterion, model=model, **sizes)
        return
    if given := [name for name, value in vars(inputs).items() if name != "seed" and value != getattr(Inputs, name)]:
        raise ValueError(f"--{given[0].replace('_', '-')} is for your own file, and {data} is built in")
    calls, seeds = 40 if calls is None else calls, 3 if seeds is None else seeds
    settings = sweeps.Settings(
        data, protocol, model, tuple(criterion or ()), calls, seeds, inputs.seed, batch, temperature=temperature
    )
    settings_digest = hashlib.sha256(repr(settings).encode()).hexdigest()[:6]
    out = out or Path("results") / f"{data}-{settings_digest}-{sweeps.code_digest()}"
    with _progress(data) as progress:
        curves = sweeps.run(settings, out, progress, workers=workers, slurm=slurm and sweeps.Slurm(**resources))
    print(report.write(curves, out, data), end="")
    say(_WHERE.format(out))


def _backtest(inputs: Inputs, path: Path, out: Path | None, entries: list[str] | None, **options: Any) -> None:
    from ital_jax import sweeps

    learner, data, _ = inputs.open(path)
    target = inputs.read_like(inputs.target, data)
    reading = {"decimal": inputs.decimal, "dates": inputs.dates, "text_model": inputs.text_model}
    labelled = sweeps.Labelled(
        data.points, learner.answers, target and target.points, learner.task, learner.find, learner.schema, reading
    )
    for note in labelled.notes():
        say(note)
    test, name = sweeps.Backtest(labelled, entries, **options), path.resolve().name
    out = out or Path("results") / f"{name}-{test.digest()}-{sweeps.code_digest()}"
    levels = None if learner.find is None else sorted({0.5, 0.8, inputs.recall})
    with _progress(name) as progress:
        test.run(out, progress, {"title": name, "levels": levels})
    report(out)
    say(_WHERE.format(out))


@contextmanager
def _progress(name: str) -> Iterator[Callable[[int, int], None]]:
    """A bar in a terminal, and elsewhere a line for each tenth."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console, tenths = Console(stderr=True), set[int]()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(f"{escape(name)}: oracle calls", total=None)

        def progress(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            if not console.is_terminal and 10 * done // total not in tenths:
                tenths.add(10 * done // total)
                say(f"{done} of {total} oracle calls")

        yield progress


def report(
    folder: Annotated[Path, Argument(help="The folder of an `ital run`.")],
    level: Annotated[
        list[float] | None,
        Option(min=0, metavar="<float>", help="An accuracy, recall or RMSE for the table; repeat it for more."),
    ] = None,
) -> None:
    """Rebuild a run's table and plot. The run need not have finished."""
    from ital_jax import report, sweeps

    record = sweeps.read_backtest(folder)
    curves = sweeps.stored_curves(record) if record else sweeps.read_curves(folder)
    if level and max(level) > 1 and "rmse" not in curves:
        raise ValueError(f"--level must be from 0 to 1, not {max(level):g}")
    title = record.get("title", "") if record else sweeps.read_settings(folder).data
    print(report.write(curves, folder, title, level or (record or {}).get("levels")), end="")
    if record and (sentence := report.saving(curves)):
        print(f"\n{sentence}")
    if not (record["code"] == sweeps.code_digest() if record else sweeps.made_by_this_code(folder)):
        say("These results were made by other code: another version of ital_jax, or edited source.")
