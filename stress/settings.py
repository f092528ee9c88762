"""Scenarios that users copied from the shipped tiers import `Settings` from here."""

from stress.config.settings import Settings, normalise_etcd_version

__all__ = ["Settings", "normalise_etcd_version"]
