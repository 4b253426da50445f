"""Forms of the scores that are quicker on the CPU. Each is reached through `on_cpu`, beside its definition.

Nothing here defines a score. `tests/test_scores.py` holds both forms to the same oracles.
"""
