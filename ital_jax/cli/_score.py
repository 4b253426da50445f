"""`ital score`: the criteria on saved posterior samples."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ital_jax._checks import check_count, check_name
from ital_jax.cli._process import Key, Out, Seed, cache_compilations, rounded


def score(
    pool: Annotated[Path, Argument(help="The pool's posterior samples, as .npy or .npz.")],
    axes: Annotated[str, Option(help="The files' axes in order, such as samples,points,classes.")],
    values: Annotated[str, Option(help="probs, log-probs or logits.")],
    target: Annotated[
        Path | None, Option(help="The same models' samples on the target. Default: 100 pool rows.")
    ] = None,
    criterion: Annotated[str, Option(help="entropy, bald, epig or dial.")] = "epig",
    n: Annotated[int | None, Option("-n", help="Print a joint batch of this many rows, not every score.")] = None,
    out: Out = None,
    key: Key = None,
    seed: Seed = 0,
) -> None:
    """Score each row from the samples of a model of your own, or choose a batch."""
    cache_compilations()
    import numpy as np
    import pandas as pd

    from ital_jax import Learner, files, models

    check_name("criterion", criterion, ("entropy", "bald", "epig", "dial"))
    if n is not None:
        check_count("-n", n, 1, 4096)
    files.check_destination(out, (pool, target))
    samples = files.read_samples(pool, axes, values, key)
    size, target_rows = samples.shape[1], None
    if target is not None:
        extra = files.read_samples(target, axes, values, key)
        if extra.shape[::2] != samples.shape[::2]:
            raise ValueError(
                f"the pool has {samples.shape[::2]} samples and classes, but the target has {extra.shape[::2]}"
            )
        if criterion in ("epig", "dial") and files.look_independent(samples, extra):
            print(
                "ital: the pool's and the target's samples do not look like the same models; share dropout masks",
                file=sys.stderr,
            )
        samples, target_rows = np.concatenate([samples, extra], 1), size + np.arange(extra.shape[1])[:, None]
    learner = Learner(
        np.arange(size)[:, None], target_rows, model=models.Stored(samples), criterion=criterion, seed=seed
    )
    rows = np.arange(size) if n is None else learner.ask(n)
    files.write_csv(pd.DataFrame({"row": rows, "score": rounded(learner.score(rows), 6)}), out)
