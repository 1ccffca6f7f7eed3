"""Runs a file on a throwaway local cloud that is seeded with whatever the file mentions."""
