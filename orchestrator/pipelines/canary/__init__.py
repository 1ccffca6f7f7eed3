"""Compares a new image with the running one, on short-lived server groups."""
