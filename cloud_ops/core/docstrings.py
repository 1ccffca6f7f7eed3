"""Reads the strings that follow a model's fields. Pydantic would do so at import, which every command would pay for."""

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise


def field_docstring(model: type, name: str) -> str | None:
    """That of the class which last declared the field."""
    declaring = next((each for each in model.__mro__ if name in inspect.get_annotations(each)), model)
    return _docstrings(declaring).get(name)


@cache
def _docstrings(model: type) -> dict[str, str]:
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(model))).body[0]
    except (OSError, TypeError, SyntaxError):
        # A class that was made at run time has no source.
        return {}
    found = {}
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = inspect.cleandoc(text)
    return found
