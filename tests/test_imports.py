"""What may import what, and imports that happen while JAX is tracing."""

import ast
import subprocess
import sys
from pathlib import Path

import ital_jax

PACKAGE = Path(ital_jax.__file__).parent


def private_imports(source, package):
    """The private names that a module in `package` imports from another subpackage. The top level's are shared."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if getattr(node, "level", 0) else []
            base = [*base, *filter(None, (getattr(node, "module", None) or "").split("."))]
            for path in ([*base, *alias.name.split(".")] for alias in node.names):
                if path[0] == "ital_jax" and path[1:2] != package[1:2] and any(part[0] == "_" for part in path[2:]):
                    yield ".".join(path)


def test_no_subpackage_imports_the_private_modules_of_another():
    for line in ("from ital_jax.gp._ep import fit", "from ..gp import _ep", "import ital_jax.gp._ep"):
        assert list(private_imports(line, ["ital_jax", "select"]))
        assert not list(private_imports(line, ["ital_jax", "gp"]))
    found = [
        f"{path.relative_to(PACKAGE)}: {name}"
        for path in PACKAGE.rglob("*.py")
        for name in private_imports(path.read_text(), list(path.parent.relative_to(PACKAGE.parent).parts))
    ]
    assert found == []


def test_importing_scores_loads_no_other_layer():
    code = "import sys, ital_jax.scores; print({'flax', 'numpyro', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


FIRST_USED_UNDER_A_TRACE = """
import jax, numpy as np, ital_jax

def total(pool):
    for name in ("channels", "gp", "linear", "nets", "parallel", "select", "separators"):
        getattr(ital_jax, name)
    ital_jax.gp.bayes
    return ital_jax.scores.bald(pool).sum()

pool = np.log(np.float32([[[0.9, 0.1]], [[0.1, 0.9]]]))
with jax.checking_leaks():
    values, _ = jax.jit(jax.vmap(jax.value_and_grad(total)))(pool[None])
print(values[0], jax.jit(total)(pool), total(pool), ital_jax._compile.is_tracing())
"""


def test_subpackages_may_be_first_used_under_transformations():
    *values, tracing = subprocess.check_output([sys.executable, "-c", FIRST_USED_UNDER_A_TRACE], text=True).split()
    assert [round(float(value), 4) for value in values] == [0.3681] * 3  # log 2 − H(0.1)
    assert tracing == "False"
