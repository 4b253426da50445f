"""How the peers choose rows. Each function returns positions among the rows that it is given."""

from unittest import mock

import numpy as np


def smallest_margins(probabilities: np.ndarray, count: int) -> np.ndarray:
    """The rows whose two likeliest classes are closest."""
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    return np.argsort(first - second, kind="stable")[:count]


def forest_variance(forest, x: np.ndarray, count: int) -> np.ndarray:
    """The rows on which the trees differ most."""
    x = np.ascontiguousarray(x, np.float32)
    return np.argsort(-np.var([tree.predict(x, check_input=False) for tree in forest], axis=0))[:count]


def gp_variance(gp, x: np.ndarray, count: int) -> np.ndarray:
    """Among the 300 least certain rows, each pick has the largest variance given the picks before it."""
    shortlist = np.argsort(-gp.predict(x, return_std=True)[1])[:300]
    covariance, picks = gp.predict(x[shortlist], return_cov=True)[1], []
    for _ in range(count):
        picks.append(pick := covariance.diagonal().argmax())
        covariance = covariance - np.outer(covariance[pick], covariance[pick]) / covariance[pick, pick]
    return shortlist[picks]


def lcmd(x: np.ndarray, first: np.ndarray, count: int) -> np.ndarray:
    """`first`, and then bmdal-reg's LCMD sequence under the linear kernel. It needs one row to start from."""
    import torch
    from bmdal_reg.bmdal.algorithms import select_batch
    from bmdal_reg.bmdal.feature_data import TensorFeatureData

    torch.set_num_threads(1)
    free = np.setdiff1d(np.arange(len(x)), first)
    data = {key: TensorFeatureData(torch.tensor(x[rows])) for key, rows in (("train", first), ("pool", free))}
    with mock.patch.object(np, "Inf", np.inf, create=True):  # bmdal-reg uses a name that NumPy 2 dropped.
        picks, _ = select_batch(count - len(first), [None], data, None, "linear", [], "lcmd")
    return np.append(first, free[picks.numpy()])


def max_herding(products: np.ndarray, count: int) -> np.ndarray:
    """MaxHerding's greedy cover (Bae and others, 2024) under the kernel exp(-distance²), from the rows' dot products.

    A row's gain never grows, so only the row with the best stale gain is computed again.
    """
    norms = products.diagonal()
    kernel = np.exp(2 * products - norms - norms[:, None])
    gains, covered, picks = kernel.sum(1), np.zeros(len(kernel), kernel.dtype), []
    while len(picks) < count:
        row = gains.argmax()
        gains[row] = np.maximum(kernel[row] - covered, 0).sum()
        if gains.argmax() == row:
            picks.append(row)
            covered, gains[row] = np.maximum(covered, kernel[row]), -np.inf
    return np.array(picks)
