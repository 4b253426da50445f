import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from ital_jax._blocks import map_blocks
from ital_jax._compile import jit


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


def test_our_jit_can_be_lowered_ahead_of_time():
    power, x = jit("n")(lambda x, n: x**n), np.float32([2, 3])
    assert power.lower(x, n=2).compile()(x).tolist() == [4, 9]
    assert power.trace(x, n=3).lower().compile()(x).tolist() == [8, 27]
    assert power.eval_shape(x, n=2).shape == (2,)
