"""The peers on the dirty and clean pools: each way to pick rows, with each of four classifiers.

None of the strategies reads the labels. Those that do (margin, BADGE and Falcun) and TypiClust were never the best
on any task. `python -m experiments.labels.efficiency_peers` searches the settings on the tuning tasks.
"""

import warnings
from functools import cached_property

import numpy as np
import sklearn
from scipy import linalg, sparse
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import euclidean_distances
from sklearn.svm import SVC

from experiments.labels.efficiency_tasks import CALLS, TUNING, make
from ital_jax import IRRELEVANT, baselines, select

# What is tried for each peer, with the choice first. `gamma` is that of exp(-gamma · distance²), on features of unit
# total variance; None is the linear kernel.
KERNELS = [{"gamma": gamma, "noise": noise} for gamma in (1, None, 3) for noise in (0.3, 0.01)]
SETTINGS = {
    "herding": [{"gamma": gamma} for gamma in (0.5, 1, 2, 4)],
    "target_herding": [{"gamma": gamma} for gamma in (1, 0.5, 2, 4)],
    "itl": KERNELS,
    "vtl": KERNELS,
    "logistic": [{"C": C} for C in (100, 10, 1000)],
    "svm": [{"gamma": gamma} for gamma in (0.3, 1, 2)],
    "spreading": [{"neighbours": k, "alpha": alpha} for k in (7, 4, 15) for alpha in (0.9, 0.99)],
}
BLIND = {"random": "random", "coreset": "core-set", "herding": "MaxHerding"}
AIMED = {"medoids": "target's k-medoids", "target_herding": "MaxHerding at the target", "itl": "ITL", "vtl": "VTL"}
CLASSIFIERS = {
    "logistic": "logistic regression",
    "svm": "SVM",
    "nearest": "nearest neighbour",
    "spreading": "spreading",
}


class Peers:
    """One task. A strategy gives the rows that it would label for each budget, and a classifier the test labels."""

    def __init__(self, name, dirty, seed):
        task, self.seed, self.graphs = make(name, dirty, seed), seed, {}
        centre, scale = task.pool.mean(0), np.sqrt(task.pool.var(0).sum())
        self.x, self.target, self.test = (
            np.float32((x - centre) / scale) for x in (task.pool, task.target, task.x_test)
        )
        self.labels, self.truth = np.array([-1 if a is IRRELEVANT else a for a in task.answers]), task.y_test
        self.known = np.vstack([self.x, self.target])
        self.among, self.across = (euclidean_distances(x, self.known, squared=True) for x in (self.known, self.test))
        self.everything = np.arange(len(self.x))

    @cached_property
    def near_the_target(self):
        return np.argsort(self.among[: len(self.x), len(self.x) :].min(1))[: len(self.x) // 5]

    def random(self, rows):
        return np.random.default_rng(self.seed).permutation(rows)

    def coreset(self, rows):
        rows = self.random(rows)
        return rows[select.coreset(self.x[rows], self.x[:0], CALLS)]

    def herding(self, rows, gamma):
        return rows[baselines.herding(self.x[rows], self.x[rows], self.x[:0], CALLS, width=gamma**-0.5)]

    def target_herding(self, rows, gamma):
        return rows[baselines.herding(self.x[rows], self.target, self.x[:0], CALLS, width=gamma**-0.5)]

    def medoids(self, rows):
        """For each budget anew, the rows nearest to the centres of that many clusters of the target."""
        coordinates = np.linalg.qr(self.target.T)[0]
        target, x = self.target @ coordinates, self.x @ coordinates
        beyond = (self.x**2).sum(1) - (x**2).sum(1)
        fits = (KMeans(count, n_init=1, random_state=self.seed).fit(target) for count in range(1, CALLS + 1))
        return [np.unique((euclidean_distances(f.cluster_centers_, x, squared=True) + beyond).argmin(1)) for f in fits]

    def itl(self, rows, gamma, noise):
        return np.asarray(baselines.itl(*self._features(gamma), CALLS, noise=noise))

    def vtl(self, rows, gamma, noise):
        return np.asarray(baselines.vtl(*self._features(gamma), CALLS, noise=noise))

    def _features(self, gamma):
        """The pool, the target and no labels. A kernel is represented through the target and 400 rows of the pool."""
        features = self.known
        if gamma:
            kernel = np.exp(-gamma * self.among[:, -500:])
            features = kernel @ np.linalg.inv(np.linalg.cholesky(kernel[-500:] + 1e-3 * np.eye(500))).T.astype("f4")
        return features[: len(self.x)], features[len(self.x) :], features[:0]

    def nearest(self, rows):
        return self.labels[rows][self.across[:, rows].argmin(1)]

    def logistic(self, rows, C):
        basis = np.linalg.qr(self.x[rows].T)[0]  # Coordinates in the span of the rows give the same fit sooner.
        return LogisticRegression(C=C, tol=1e-3).fit(self.x[rows] @ basis, self.labels[rows]).predict(self.test @ basis)

    def svm(self, rows, gamma):
        fitted = SVC(C=10, kernel="precomputed").fit(np.exp(-gamma * self.among[np.ix_(rows, rows)]), self.labels[rows])
        return fitted.predict(np.exp(-gamma * self.across[:, rows]))

    def spreading(self, rows, neighbours, alpha):
        """Label spreading (Zhou and others 2004) over the pool and the target, in closed form.

        A test row takes the mean of its neighbours' class shares, as in scikit-learn's `LabelSpreading`.
        """
        if (neighbours, alpha) not in self.graphs:
            edges, links = (_links(d, neighbours + own) for d, own in ((self.among, 1), (self.across, 0)))
            edges = edges + edges.T - 2 * sparse.diags_array(edges.diagonal())
            scale = sparse.diags_array(edges.sum(1) ** -0.5)
            laplacian = (sparse.eye_array(len(self.known)) - alpha * scale @ edges @ scale).astype("f4").toarray()
            self.graphs[neighbours, alpha] = linalg.inv(laplacian, assume_a="pos"), links
        influence, links = self.graphs[neighbours, alpha]
        classes = np.unique(self.labels[rows])
        members = self.labels[rows, None] == classes
        mass = influence[rows].T @ (members / members.sum(0))
        votes = links @ (mass / (mass.sum(1, keepdims=True) + 1e-30))
        return np.where(votes.max(1) > 0, classes[votes.argmax(1)], self.nearest(rows))

    def picks(self, strategy, rows, **settings):
        found = getattr(self, strategy)(rows, **settings or SETTINGS.get(strategy, [{}])[0])
        return found if isinstance(found, list) else [found[:count] for count in range(1, CALLS + 1)]

    def accuracy(self, classifier, rows, **settings):
        rows = rows[self.labels[rows] >= 0]
        if len(set(self.labels[rows])) < 2:
            return float(np.isin(self.truth, self.labels[rows]).mean())
        guesses = getattr(self, classifier)(rows, **settings or SETTINGS.get(classifier, [{}])[0])
        return float(np.mean(guesses == self.truth))


def _links(distances, count):
    nearest = np.argpartition(distances, count)[:, :count].ravel()
    return sparse.csr_array((np.ones(len(nearest)), nearest, np.arange(0, len(nearest) + 1, count)), distances.shape)


def peers(name, dirty, seed):
    """Every peer's curve. On a dirty pool, strategies that ignore the target also get the fifth nearest to it."""
    task, results = Peers(name, dirty, seed), {}
    runs = [(title, strategy, task.everything) for strategy, title in (BLIND | AIMED).items()]
    runs += [(f"{title} near the target", strategy, task.near_the_target) for strategy, title in BLIND.items() if dirty]
    with (
        warnings.catch_warnings(action="ignore"),
        sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        for title, strategy, rows in runs:
            picks = task.picks(strategy, rows)
            for classifier, its_title in CLASSIFIERS.items():
                results[f"{title}, {its_title}"] = [task.accuracy(classifier, rows) for rows in picks]
    return results


def search(task):
    """Each setting's mean accuracy at 10, 20, 40 and 60 calls. A strategy gets its best classifier."""

    def mean(classifier, picks, **settings):
        return np.mean([task.accuracy(classifier, picks[calls - 1], **settings) for calls in (10, 20, 40, 60)])

    usual = task.picks("target_herding", task.everything)
    for name, choices in SETTINGS.items():
        for settings in choices:
            if name in CLASSIFIERS:
                yield f"{name} {settings}", mean(name, usual, **settings)
            else:
                picks = task.picks(name, task.everything, **settings)
                yield f"{name} {settings}", max(mean(classifier, picks) for classifier in CLASSIFIERS)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    found = [dict(search(Peers(name, dirty, 100))) for name in TUNING for dirty in (True, False)]
    for setting in found[0]:
        print(f"{setting}: {np.mean([one[setting] for one in found]):.4f}")
