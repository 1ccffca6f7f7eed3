"""The engine: the wire contract, the runner workflow, the cluster lock and the worker."""

__all__: list[str] = []
