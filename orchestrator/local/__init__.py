"""The whole product on one machine: a Temporal dev server, the local cloud and a worker."""
