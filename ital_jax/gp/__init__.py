"""The Gaussian process classifier (sections 2.4 and 4.5), whose criteria need no sampling.

`fit` is expectation propagation. `gp.bayes` has the same model in NumPyro, and `gp.one_vs_rest` more than two classes.
`gp.regression` is the exact GP for labels that are numbers.
"""

from ital_jax._lazy import lazy_names
from ital_jax.gp import manifold, one_vs_rest, regression
from ital_jax.gp._ep import Sites, fit
from ital_jax.gp._hyper import learn_kernel
from ital_jax.gp._ial import ial, ial_normalizer
from ital_jax.gp._information import bald, entropy
from ital_jax.gp._kernels import Kernel, as_kernel, kernel, linear, matern, rbf
from ital_jax.gp._posterior import Posterior, covariance, latent, log_probs, predict
from ital_jax.gp._sampling import latent_samples, samples
from ital_jax.gp._ual import ual

__all__ = [
    "Kernel",
    "Posterior",
    "Sites",
    "as_kernel",
    "bald",
    "covariance",
    "entropy",
    "fit",
    "ial",
    "ial_normalizer",
    "kernel",
    "latent",
    "latent_samples",
    "learn_kernel",
    "linear",
    "log_probs",
    "manifold",
    "matern",
    "one_vs_rest",
    "predict",
    "rbf",
    "regression",
    "samples",
    "ual",
]


__getattr__ = lazy_names(__name__, {"bayes": "bayes"})  # NumPyro takes a second to import.
