"""Active learning as pure functions. `run` is a whole run, and `init`, `ask` and `tell` are its steps.

They work under `jit`, `scan` and `vmap` with any traceable model and any criterion written in JAX. `Learner` takes the
same steps.
"""

from ital_jax.loop._asking import ask, score
from ital_jax.loop._rounds import Trace
from ital_jax.loop._running import run, run_seeds
from ital_jax.loop._state import Plan, State, init, refitted, tell, with_answers

__all__ = ["Plan", "State", "Trace", "ask", "init", "refitted", "run", "run_seeds", "score", "tell", "with_answers"]
