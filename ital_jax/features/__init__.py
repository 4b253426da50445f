"""From users' data to numbers in which distance is meaningful."""

from ital_jax.features._scaling import Projection, project

__all__ = ["Projection", "project"]
