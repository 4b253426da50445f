"""`ital score`: the criteria on saved posterior samples."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ital_jax._checks import check_count, check_name
from ital_jax.cli._process import Key, Out, Seed, cache_compilations, rounded, say


def score(
    pool: Annotated[Path, Argument(help="The pool's posterior samples, as .npy or .npz.")],
    axes: Annotated[str, Option(help="The files' axes in order, such as samples,points,classes.")],
    values: Annotated[str, Option(help="What the files hold: probs, log-probs or logits.")],
    target: Annotated[
        Path | None, Option(help="The same models' samples on the target. Default: 100 pool rows.")
    ] = None,
    criterion: Annotated[str, Option(help="entropy, bald, epig or dial.")] = "epig",
    n: Annotated[int | None, Option("-n", help="Print a joint batch of this many rows, not every score.")] = None,
    out: Out = None,
    key: Key = None,
    seed: Seed = 0,
) -> None:
    """Score rows from your own model's samples. With -n, choose a batch instead."""
    cache_compilations()
    import numpy as np
    import pandas as pd

    from ital_jax import Learner, files, models

    check_name("criterion", criterion, ("entropy", "bald", "epig", "dial"))
    if n is not None:
        check_count("-n", n, 1, 4096)
    files.check_destination(out, (pool, target))
    samples = files.read_samples(pool, axes, values, key)
    size, wanted = samples.shape[1], files.read_samples(target, axes, values, key) if target else None
    if wanted and wanted.shape[::2] != samples.shape[::2]:
        raise ValueError(
            f"the pool has {samples.shape[::2]} samples and classes, but the target has {wanted.shape[::2]}"
        )
    if wanted and criterion in ("epig", "dial") and files.look_independent(samples, wanted):
        say("ital: the pool's and the target's samples do not look like the same models; share dropout masks")
    target_rows = ~np.arange(wanted.shape[1])[:, None] if wanted else None
    model = models.Stored(samples, wanted)
    learner = Learner(np.arange(size)[:, None], target_rows, model=model, criterion=criterion, seed=seed)
    rows = np.arange(size) if n is None else learner.ask(n)
    files.write_table(pd.DataFrame({"row": rows, "score": rounded(learner.score(rows), 6)}), out)
