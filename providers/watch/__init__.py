"""Watches a release: its alarms, metrics, requests, health and weights, in one wait."""
