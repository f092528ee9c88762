"""The operator under test, described as data."""
