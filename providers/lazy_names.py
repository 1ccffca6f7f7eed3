"""Lets a package offer its public names without loading them, since importing any part of it runs its `__init__`."""

from collections.abc import Callable
from importlib import import_module


def loaded_on_use(package: str, names_by_module: dict[str, list[str]]) -> Callable[[str], object]:
    """Gives the package's `__getattr__`."""
    modules = {name: module for module, names in names_by_module.items() for name in names}

    def load(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(modules[name]), name)

    return load
