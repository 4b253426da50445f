"""How well the one-versus-rest closed forms rank candidates, against the same posterior's sampled criteria."""

import jax
import numpy as np
from scipy.stats import spearmanr

from experiments.common import publish, spread
from ital_jax import datasets, features, gp, scores
from ital_jax.gp import one_vs_rest

SEEDS, SAMPLES = 20, 2000
usps = datasets.load("usps")
points = features.project(usps.x_train, 20)(usps.x_train)


def agreement(classes, labels, seed):
    """For UAL and BALD: the rank correlation, and the sampled score of our pick over the best sampled score."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(usps.y_train < classes))
    labelled, target, pool = np.split(rows[: labels + 350], [labels, labels + 50])
    posteriors = one_vs_rest.fit(gp.rbf(0.7, 10.0), points[labelled], usps.y_train[labelled], classes)
    samples = one_vs_rest.samples(jax.random.key(seed), posteriors, points[np.append(pool, target)], SAMPLES)
    pairs = (
        (one_vs_rest.ual(posteriors, points[pool], points[target]), scores.epig(samples[:, :300], samples[:, 300:])),
        (one_vs_rest.bald(posteriors, points[pool]), scores.bald(samples[:, :300])),
    )
    return [x for ours, sampled in pairs for x in (spearmanr(ours, sampled)[0], sampled[ours.argmax()] / sampled.max())]


if __name__ == "__main__":
    columns, rows = (
        ["UAL: rank correlation", "UAL: value of the pick", "BALD: rank correlation", "BALD: value of the pick"],
        [],
    )
    for classes, labels in ((4, 20), (10, 20), (10, 60)):
        values = np.array([agreement(classes, labels, seed) for seed in range(SEEDS)])
        rows.append(
            {"classes": classes, "labels": labels} | {c: spread(v, 2) for c, v in zip(columns, values.T, strict=True)}
        )
    publish(
        "gp_multiclass", rows, f"USPS, 300 candidates, {SAMPLES} samples: mean ± standard error over {SEEDS} seeds."
    )
