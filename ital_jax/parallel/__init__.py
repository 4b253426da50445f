"""Scores over pools that are too large for one device, for memory, or for one host."""

from ital_jax.parallel._devices import shard
from ital_jax.parallel._stream import Top, across_hosts, stream, top

__all__ = ["Top", "across_hosts", "shard", "stream", "top"]
