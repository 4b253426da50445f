"""One score on many devices, each with its own share of the candidates."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, PyTree

from ital_jax._blocks import round_up
from ital_jax._compile import is_tracing, jit

_AXIS = "candidates"


def shard(
    score: Callable[..., Any],
    argnum: int = 0,
    *,
    axis: int = 1,
    out_axis: int = 0,
    devices: Sequence[jax.Device] | None = None,
) -> Callable[..., Any]:
    """`score`, with the candidates shared out among devices by `jax.shard_map`. It needs no communication.

    A candidate's result must not depend on the other candidates. Arrays and floats among the arguments are traced, and
    copied to every device; all else is static. With one device, this is `score` itself. Inside a transformation such
    as `jit`, `grad` or another `shard`, it calls `score` directly: the outermost one decides where the work is done.

    Args:
        score: A function of the candidates, such as `scores.epig`.
        argnum: The position of the argument that holds the candidates: an array, random keys, or a pytree of those.
        axis: Their axis in each leaf: 1 for samples, and 0 for points, as in `shard(gp.ial, 1, axis=0)`.
        out_axis: Their axis in each leaf of the result.
        devices: By default this host's. Pass `jax.devices()` for an array that spans hosts.

    Returns:
        A function with the same arguments and results.
    """
    devices = devices or jax.local_devices()
    if len(devices) == 1:
        return score
    mesh = Mesh(np.array(devices), (_AXIS,))

    @functools.wraps(score)
    def sharded(*args: Any, **kwargs: Any) -> Any:
        if is_tracing():
            return score(*args, **kwargs)
        pool = args[argnum]
        count = jax.tree.leaves(pool)[0].shape[axis]
        if count < mesh.size:
            return score(*args, **kwargs)
        if count % mesh.size:  # The last share is filled up with the first candidates.
            rows = (*[slice(None)] * axis, np.arange(round_up(count, mesh.size)) % count)
            pool = jax.tree.map(lambda leaf: leaf[rows], pool)
        leaves, tree = jax.tree.flatten((args[:argnum], args[argnum + 1 :], kwargs))
        traced = {i: leaf for i, leaf in enumerate(leaves) if isinstance(leaf, Array | np.ndarray | np.number | float)}
        static = tuple(None if i in traced else leaf for i, leaf in enumerate(leaves))
        pool = jax.device_put(pool, NamedSharding(mesh, _along(axis)))
        traced = jax.device_put(traced, NamedSharding(mesh, PartitionSpec()))
        return _run(pool, traced, (score, tree, static, mesh, axis, out_axis, count))

    return sharded


def _along(axis: int) -> PartitionSpec:
    return PartitionSpec(*[None] * axis, _AXIS)


@jit("plan")
def _run(pool: PyTree, traced: dict[int, Array], plan: tuple) -> Any:
    score, tree, static, mesh, axis, out_axis, count = plan

    def on_one_device(share: PyTree, traced: dict[int, Array]) -> Any:
        before, after, kwargs = jax.tree.unflatten(tree, [traced.get(i, leaf) for i, leaf in enumerate(static)])
        return score(*before, share, *after, **kwargs)

    specs = (_along(axis), PartitionSpec())
    results = jax.shard_map(on_one_device, mesh=mesh, in_specs=specs, out_specs=_along(out_axis), check_vma=False)
    return jax.tree.map(lambda x: jax.lax.slice_in_dim(x, 0, count, axis=out_axis), results(pool, traced))
