"""Reads the task definitions that people keep in files, and fills in their variables."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from orchestrator.errors import Refused
from orchestrator.files.documents import read_document
from providers.aws.ecs.documents import REVISION_NAME
from providers.outcomes import INVALID_INPUT
from providers.variables import variables_problem, with_variables

# ecspresso's template functions. Shipped as they are, they would be a variable's value.
TEMPLATE = re.compile(r"\{\{-?\s*(must_env|env|tfstatef?|ssm|cfn_output|cfn_export|secretsmanager_arn)\s")


def load_definition(given: Any, variables: Mapping[str, str], folder: Path = Path()) -> Any:
    """What to send as `taskDefinition`. `given` is a definition, FAMILY[:N], or a file's path relative to `folder`."""
    if not isinstance(given := filled_in(given, variables, "taskDefinition"), str) or not given:
        return given
    if given != "-" and REVISION_NAME.fullmatch(given) and not (folder / given).is_file():
        return given
    path = given if given == "-" else str(folder / given)
    document = read_document(path, as_text=True)
    if not (document and isinstance(document, dict)):
        raise Refused(INVALID_INPUT, f"{path} must hold one task definition: an object with containerDefinitions.")
    if found := TEMPLATE.search(json.dumps(document)):
        message = f"{path} calls the template function {found[1]}, and only ${{var.NAME}} is replaced. Use that."
        raise Refused(INVALID_INPUT, message)
    return filled_in(document, variables, path)


def filled_in(document: Any, variables: Mapping[str, str], name: str) -> Any:
    if problem := variables_problem(document, variables):
        raise Refused(INVALID_INPUT, f"In {name}, {problem}")
    return with_variables(document, variables)


def variables_of(written: Any, options: Sequence[str] = ()) -> dict[str, str]:
    """A file's `variables`, and --var, which wins."""
    if not isinstance(written := {} if written is None else written, dict):
        raise Refused(INVALID_INPUT, "variables should be an object of names and values.")
    variables = written | pairs("--var", options)
    if wrong := [name for name, value in variables.items() if value is None or isinstance(value, dict | list)]:
        raise Refused(INVALID_INPUT, f"variables.{wrong[0]} should be text or a number.")
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in variables.items()}


def pairs(option: str, given: Sequence[str]) -> dict[str, str]:
    split = [each.partition("=") for each in given]
    if not all(name and equals for name, equals, _ in split):
        # What was typed may be a secret, so it is not repeated.
        raise Refused(INVALID_INPUT, f"{option} takes NAME=VALUE.")
    return {name: value for name, _, value in split}
