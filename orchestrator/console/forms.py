"""A form as it was filled in, with what is wrong beside each field."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import ValidationError

from orchestrator.api.routes import status_of
from orchestrator.console.wording import for_a_page
from orchestrator.errors import Refused

# Stands for the form as a whole, where no field is to blame.
WHOLE = ""


@dataclass(frozen=True)
class Form:
    values: Mapping[str, str] = field(default_factory=dict)
    mistakes: Mapping[str, str] = field(default_factory=dict)


def mistakes_in(error: ValidationError | Refused, blamed: Mapping[str, str]) -> dict[str, str]:
    """`blamed` has a field for each code of refusal. One that correcting the form cannot mend is raised again."""
    if isinstance(error, ValidationError):
        return {
            str(each["loc"][0]) if each["loc"] else WHOLE: _problem(each["type"], each["input"])
            for each in error.errors()
        }
    if status_of(error) not in (400, 409):
        raise error
    return {blamed.get(error.code, WHOLE): for_a_page(str(error))}


def _problem(kind: str, typed: object) -> str:
    if kind == "missing" or typed is None:
        return "Fill this in."
    return "This is too long." if kind == "string_too_long" else "This cannot be used here. Check it."
