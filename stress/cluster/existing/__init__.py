"""Runs on a cluster that someone else made, through its API server alone."""
