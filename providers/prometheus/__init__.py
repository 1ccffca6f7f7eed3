"""Prometheus, and whatever else answers its query API, as an outside system."""
