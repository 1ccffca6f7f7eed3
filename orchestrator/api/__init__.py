"""The JSON API under /api/v1: each of the client's calls, behind the rule that says who may make it."""
