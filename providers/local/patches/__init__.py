"""Each module here puts back behaviour of AWS that moto lacks. Importing it applies it.

Time, delays and things that happen later come from `providers.local.simulation`.
"""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def apply_patches() -> None:
    for found in pkgutil.iter_modules(__path__, f"{__name__}."):
        importlib.import_module(found.name)


def replaces(owner: type, name: str | None = None) -> Callable[[F], F]:
    """Makes the function a method of moto's class, under its own name unless given another."""

    def install(function: F) -> F:
        setattr(owner, name or function.__name__, function)
        return function

    return install


def computes(owner: type, name: str) -> Callable[[F], F]:
    """Makes the function a read-only property of moto's class."""

    def install(function: F) -> F:
        setattr(owner, name, property(function))
        return function

    return install


def wraps(owner: type, name: str | None = None) -> Callable[[F], F]:
    """Like `replaces`, but the function's first argument is the method that was there: `(original, self, ...)`."""

    def install(function: F) -> F:
        original = getattr(owner, name or function.__name__)

        def method(*arguments: Any, **keywords: Any) -> Any:
            return function(original, *arguments, **keywords)

        setattr(owner, name or function.__name__, method)
        return function

    return install
