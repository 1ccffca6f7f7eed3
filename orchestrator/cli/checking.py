"""Builds a model from flags, and blames the flag for what the model refuses."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from orchestrator.errors import Refused
from providers.outcomes import INVALID_INPUT

Model = TypeVar("Model", bound=BaseModel)


def from_flags(model: type[Model], flags: Mapping[str, str], **fields: Any) -> Model:
    """`flags` has the fields whose flag is not `--` and their name."""
    try:
        return model(**fields)
    except ValidationError as error:
        problems = (
            "".join(f"{flags.get(str(name), f'--{name}')}: " for name in each["loc"][:1]) + each["msg"]
            for each in error.errors()
        )
        raise Refused(INVALID_INPUT, f"{'; '.join(problems)}.") from None
