"""Reads the files that people keep: documents, task definitions and service files."""
