"""The Python client: it starts runs on Temporal, and reads how they stand."""
