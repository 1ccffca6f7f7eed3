"""The `cloudops` command."""
