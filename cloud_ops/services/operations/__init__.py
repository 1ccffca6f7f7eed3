"""One operation on a service in each file."""
