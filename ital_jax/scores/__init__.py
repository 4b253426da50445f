"""Criteria over posterior samples.

Samples are log-probabilities shaped `[samples, points, classes]`, and sample `m` is the same model for the pool and the
target. `-inf` is valid. A score is one number per candidate, in nats, and higher is better.
"""

from ital_jax.scores._dial import dial, dial_regret
from ital_jax.scores._epig import epig
from ital_jax.scores._gaussian import gaussian_bald, gaussian_epig
from ital_jax.scores._information import bald, entropy
from ital_jax.scores._pnml import pnml_normalizer, pnml_predict, pnml_regret
from ital_jax.scores._soft import soft_dial

__all__ = [
    "bald",
    "dial",
    "dial_regret",
    "entropy",
    "epig",
    "gaussian_bald",
    "gaussian_epig",
    "pnml_normalizer",
    "pnml_predict",
    "pnml_regret",
    "soft_dial",
]
