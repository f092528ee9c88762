"""The operator under test, described as data."""

from stress.targets.loading import builtin_names, load_target
from stress.targets.target import Feature, Target

__all__ = ["Feature", "Target", "builtin_names", "load_target"]
