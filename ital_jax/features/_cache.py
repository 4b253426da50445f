"""Features that are slow to compute, kept on disk under a digest of what they were computed from."""

import hashlib
from collections.abc import Callable

import numpy as np

from ital_jax._storage import cache_folder, replacing


def cached(recipe: str, content: bytes | memoryview, compute: Callable[[], np.ndarray]) -> np.ndarray:
    digest = hashlib.sha256(recipe.encode())
    digest.update(content)
    path = cache_folder() / "features" / f"{digest.hexdigest()}.npy"
    if not path.exists():
        features = compute()
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with replacing(path) as partial:
            np.save(partial, features)
    return np.load(path)
