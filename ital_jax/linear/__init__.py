"""Bayesian linear regression, and optimal designs for it (sections 2.3 and 4.4).

With Q = (XᵀX + ridge · I)⁻¹ over the labelled rows and h = uᵀQu for a target row u, the criteria minimise:

| criterion | objective | it is also |
| --- | --- | --- |
| "A" | tr Q | |
| "D" | log det Q | BALD and MU, greedily |
| "V" | the mean of h | IAL (4.6) |
| "G" | the maximum of h | worst-case IAL |
| "UAL" | the mean of log(1 + h) | IAL (4.7) |
"""

from ital_jax.linear._criteria import CRITERIA, objective, score
from ital_jax.linear._design import design
from ital_jax.linear._regression import Posterior, covariance_root, fit, pnml_normalizer, pnml_predict, predict

__all__ = [
    "CRITERIA",
    "Posterior",
    "covariance_root",
    "design",
    "fit",
    "objective",
    "pnml_normalizer",
    "pnml_predict",
    "predict",
    "score",
]
