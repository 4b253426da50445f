import os
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import pytest
from hypothesis import settings

# On a GPU: the test workers share the card, and tests that repeat a run expect the same bits.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Most of the tests' time is compilation, which these flags cut to a third. Set XLA_FLAGS to test optimised code.
QUICK = "--xla_backend_optimization_level=0" + " --xla_cpu_use_fusion_emitters=false" * (jax.__version_info__ < (0, 11))
os.environ.setdefault("XLA_FLAGS", f"--xla_gpu_deterministic_ops=true {QUICK}")

# No test reaches the network: text is read by its words alone unless a test brings its own model.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_CACHE=os.path.join(os.path.dirname(__file__), "no-models"))

settings.register_profile("quick", max_examples=8, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    """The workers, and the commands that they start, share one new cache and so compile each function once."""
    if not hasattr(config, "workerinput"):
        cache = tempfile.TemporaryDirectory(prefix="ital-tests-", ignore_cleanup_errors=True)
        config.add_cleanup(cache.cleanup)
        os.environ.update(XDG_CACHE_HOME=cache.name, JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0.05")
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", os.path.join(cache.name, "ital_jax", "compiled"))
    jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


@pytest.fixture(scope="module", autouse=True)
def bounded_compilations():
    """Each compiled function holds some memory maps, and Linux kills a process that has 65,530 of them."""
    yield
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 30_000:
        jax.clear_caches()


@pytest.fixture(autouse=True)
def no_command_lingers():
    """A command that is run in this process would leave later tests writing to the user's cache."""
    yield
    os.environ.pop("ITAL_KEEP_WORK", None)


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield


@pytest.fixture
def full_precision():
    """Networks' layers round their products on an accelerator."""
    with jax.default_matmul_precision("highest"):
        yield


@pytest.fixture(scope="session")
def command_environment(tmp_path_factory):
    return {**os.environ, "ITAL_DATA": str(tmp_path_factory.mktemp("data"))}


@pytest.fixture
def ital(tmp_path, command_environment):
    """Run the command in a process of its own, in an empty folder."""

    def run(*arguments):
        command = [sys.executable, "-m", "ital_jax", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, env=command_environment, capture_output=True, text=True)

    return run


@pytest.fixture
def compilations():
    """The names of the functions that XLA compiles during a test."""
    names = []

    def listen(event, duration, fun_name="", **_):
        if event.endswith("backend_compile_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)
