"""The GP classifier on USPS, beside GPy, NumPy and sampling. Needs the `bench` extra."""

from functools import partial

import GPy
import jax
import jax.numpy as jnp
import numpy as np
from common import machine, publish, race, seconds
from scipy.special import ndtr

from ital_jax import Learner, datasets, features, gp, scores, simulate

task = datasets.task("usps")
encode = features.project(task.pool, 7)
pool, target = jnp.asarray(encode(task.pool)), jnp.asarray(encode(task.target))
labelled = np.flatnonzero([answer in (7, 9) for answer in task.answers])[:200]
x, y = np.asarray(pool)[labelled], np.array([task.answers[row] == 9 for row in labelled])
kernel = gp.rbf(1.0, 5.0)


def gpy_fit(parallel):
    inference = GPy.inference.latent_function_inference.EP(parallel_updates=parallel)
    arguments = np.float64(x), y[:, None] * 1, GPy.kern.RBF(7, 5.0, 1.0), GPy.likelihoods.Bernoulli()
    return GPy.core.GP(*arguments, inference_method=inference).log_likelihood()


def numpy_ial(mean_x, variance_x, mean_u, variance_u, covariance, rows):
    """The same three sweeps in float32, handed the posterior's moments, which ours must compute."""

    def site(mean, variance):
        s = np.sqrt(1 + variance)
        z = mean / s
        r = np.exp(-z * z / 2) / (2.5066283 * ndtr(z))
        w = r * (z + r)
        gain = 1 / (1 + variance * (1 - w))
        return w * gain, (w * mean + r * s) * gain

    def observe(this, other, c, precision, shift):
        gain = c / (1 + precision * other[1])
        return this[0] + gain * (shift - precision * other[0]), this[1] - gain * c * precision

    table = np.zeros((len(mean_x), 2), np.float32)
    for start in range(0, len(mean_x), rows):
        part = slice(start, start + rows)
        for j, sign in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
            at_x, at_u = (j * mean_x[part, None], variance_x[part, None]), (sign * mean_u, variance_u)
            c, cavity_x = j * sign * covariance[part], at_x
            for sweep in range(3):
                cavity_u = observe(at_u, at_x, c, *site(*cavity_x))
                site_u = site(*cavity_u)
                if sweep < 2:
                    cavity_x = observe(at_x, at_u, c, *site_u)
            table[part, (j + 1) // 2] += ndtr(observe(cavity_u, cavity_u, cavity_u[1], *site_u)[0]).mean(1)
    return table


@jax.jit
def sampled_ual(posterior, pool, target):
    samples = gp.samples(jax.random.key(0), posterior, jnp.vstack([pool, target]), 1000, features=256)
    return scores.epig(samples[:, : len(pool)], samples[:, len(pool) :])


def usps_run():
    learner = Learner(task.pool, task.target, model="gp", criterion="ial")
    return simulate(learner, task.answers, task.x_test, task.y_test, 50)


if __name__ == "__main__":
    cold, warm = seconds(usps_run), seconds(usps_run)
    rows = [
        race(
            "`gp.fit`, 200 labels",
            partial(gp.fit, kernel, x, y),
            "GPy's EP",
            *(partial(gpy_fit, p) for p in (False, True)),
        )
    ]
    posterior = gp.fit(kernel, x[:50], y[:50])
    moments = (*gp.latent(posterior, pool), *gp.latent(posterior, target), gp.covariance(posterior, pool, target))
    forms = [partial(numpy_ial, *map(np.asarray, moments), block) for block in (128, 512, len(pool))]
    ial, ual = (partial(criterion, posterior, pool, target) for criterion in (gp.ial, gp.ual))
    rows.append(race("`gp.ial`, N = 4,649, K = 100, 50 labels", ial, "NumPy, best of 3 block sizes", *forms))
    rows.append(
        race("`gp.ual`, same", ual, "our `epig` on 1,000 samples", partial(sampled_ual, posterior, pool, target))
    )
    np.testing.assert_allclose(forms[0](), gp.ial_normalizer(posterior, pool, target), atol=1e-4)
    run = f"A 50-call USPS run that scores the whole pool by IAL takes {warm:.1f} s, or {cold:.1f} s with compilation."
    publish("speed_gp", rows, f"{run} {machine()}")
