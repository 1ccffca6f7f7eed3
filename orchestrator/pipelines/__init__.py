"""Runs Spinnaker's pipelines."""
