"""Writes the reference from the source. `make docs` runs it."""
