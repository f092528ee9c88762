"""The record of the nightly job. The Makefile says what its parts are."""
