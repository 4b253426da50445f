import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from ital_jax._blocks import map_blocks


@pytest.mark.parametrize(("length", "size"), [(7, 3), (96, 32), (101, 40)])
@pytest.mark.parametrize("out_axis", [0, 1])
def test_blocks_change_neither_values_nor_derivatives(length, size, out_axis):
    def function(x, scale):
        return jnp.moveaxis(jnp.sin(scale * x), 1, out_axis)

    def blocked(x, scale):
        return map_blocks(function, x, scale, size=size, axis=1, out_axis=out_axis)

    x = np.random.default_rng(0).standard_normal((3, length), np.float32)
    assert_allclose(blocked(x, 0.7), function(x, 0.7), atol=1e-6)
    assert_allclose(jax.jacrev(blocked)(x, 0.7), jax.jacrev(function)(x, 0.7), atol=1e-6)
    assert_allclose(jax.jacfwd(blocked, 1)(x, 0.7), jax.jacfwd(function, 1)(x, 0.7), atol=1e-6)
