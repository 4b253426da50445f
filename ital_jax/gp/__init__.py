"""The Gaussian process classifier (sections 2.4 and 4.5), whose criteria need no sampling.

`fit` is expectation propagation. `gp.bayes` has the same model in NumPyro, and `gp.one_vs_rest` more than two classes.
"""

from ital_jax._lazy import lazy_names
from ital_jax.gp import manifold, one_vs_rest
from ital_jax.gp._ep import Sites, fit
from ital_jax.gp._hyper import learn_kernel
from ital_jax.gp._ial import ial, ial_normalizer
from ital_jax.gp._information import bald, entropy, ual
from ital_jax.gp._kernels import Kernel, linear, matern, rbf
from ital_jax.gp._posterior import Posterior, covariance, latent, log_probs, predict
from ital_jax.gp._sampling import latent_samples, samples

__all__ = [
    "Kernel",
    "Posterior",
    "Sites",
    "bald",
    "covariance",
    "entropy",
    "fit",
    "ial",
    "ial_normalizer",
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
    "samples",
    "ual",
]


__getattr__ = lazy_names(__name__, {"bayes": "bayes"})  # NumPyro takes a second to import.
