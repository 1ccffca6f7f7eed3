"""Finds out who is calling `cloudops serve`: a person who has signed in, a GitHub Actions job, or a token's holder."""
