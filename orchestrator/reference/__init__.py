"""Writes docs/reference/ from the source. `make docs` runs it."""
