"""Deploys, rolls back and scales a service by its name, with the operations on server groups."""
