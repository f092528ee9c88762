"""Tries each kind of fault at each of the operator's writes."""

from stress.sweep.tour import Tour

__all__ = ["Tour"]
