"""DINOv2-small against ResNet-18 on a subset of CIFAR-10: time for each picture, and labels that the learner needs."""

import os
import time
from pathlib import Path

import numpy as np

from experiments.common import RUNS, publish, spread, stored
from ital_jax import Learner, features

POOL, TEST, SEEDS = 1000, 400, 5
BATCH, MOST_LABELS, SHOWN = 10, 100, (20, 50, 100)


def encoded(model: str) -> dict[str, np.ndarray]:
    """The features, the labels and the processor's seconds for each picture. They do not depend on the learner."""
    weights, side, _ = features.PICTURE_MODELS[model]
    path = RUNS.parent / "pictures" / f"{model} {weights.revision[:8]} {side} {POOL} {TEST}.npz"
    if not path.exists():
        data = np.load(Path(os.environ["ITAL_DATA"], "cifar10_subset.npz"))
        images, y = (np.concatenate([data[f"{part}_train"][:POOL], data[f"{part}_test"][:TEST]]) for part in "xy")
        x, seconds = [], []
        for image in images:  # One at a time, as a folder is read.
            start = time.process_time()
            x.append(features.picture_features(image[None], model)[0])
            seconds.append(time.process_time() - start)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, x=x, y=y, seconds=seconds)
    return dict(np.load(path))


def accuracies(model: str, seed: int) -> list[float]:
    """The test accuracy after each batch. The seed leaves out a tenth of the pool, the same for both networks."""
    data = encoded(model)
    kept = np.random.default_rng(seed).permutation(POOL)[: POOL * 9 // 10]
    learner, found = Learner(data["x"][kept], seed=seed), []
    for _ in range(MOST_LABELS // BATCH):
        rows = learner.ask(BATCH)
        learner.tell(rows, data["y"][kept][rows])
        found.append(float(np.mean(learner.predict(data["x"][POOL:]) == data["y"][POOL:])))
    return found


def labels_to_reach(curves: np.ndarray, goals: np.ndarray) -> str:
    """The labels with which each seed first reaches its goal."""
    reached = curves >= goals[:, None]
    return spread(BATCH * (1 + reached.argmax(1)), 0) if reached.any(1).all() else "not reached in every seed"


if __name__ == "__main__":
    curves = {
        model: np.array([stored(accuracies, model, seed) for seed in range(SEEDS)]) for model in features.PICTURE_MODELS
    }
    goals = curves["resnet18"][:, -1]
    rows = [
        {"network": model, "processor ms a picture": f"{1e3 * np.median(encoded(model)['seconds']):.0f}"}
        | {f"% right at {labels} labels": spread(100 * found[:, labels // BATCH - 1], 1) for labels in SHOWN}
        | {f"labels to match ResNet-18 at {MOST_LABELS}": labels_to_reach(found, goals)}
        for model, found in curves.items()
    ]
    publish("pictures", rows)
