"""Runs a file on a throwaway local cloud that is furnished with whatever the file mentions."""
