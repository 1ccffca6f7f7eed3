"""Runs an operation's steps as Temporal activities."""
