"""The types of a service request's values, each with its checks."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from cloud_ops.core.inputs import Text
from providers.aws.ecs.documents import REVISION_NAME

# ECS allows a task's overrides 8,192 characters, with their punctuation.
MAX_COMMAND_LENGTH = 7000
MAX_IMAGES = 10


def _trimmed(text: str) -> str:
    if text != text.strip() or not text.isprintable():
        raise ValueError("should have no space at either end, and no control character")
    return text


def _whole_image(text: str) -> str:
    if text.endswith((":", "@", "/")) or text.startswith((":", "@", "/")):
        raise ValueError("lacks its name, tag or digest. Is a variable unset?")
    return text


def _each_an_image(images: list[str]) -> list[str]:
    if not all(0 < len(each) <= 2048 for each in images):
        raise ValueError("should not be empty, or over 2,048 characters")
    return [_whole_image(_trimmed(each)) for each in images]


def _runnable(command: list[str]) -> list[str]:
    if not command[0].strip():
        raise ValueError("should start with a program")
    if sum(len(word) + 3 for word in command) > MAX_COMMAND_LENGTH:
        raise ValueError(f"should have at most {MAX_COMMAND_LENGTH} characters")
    return command


def _definition(value: Any) -> Any:
    if not (isinstance(value, dict) or (isinstance(value, str) and REVISION_NAME.fullmatch(value))):
        raise ValueError("should be a task definition, or its FAMILY or FAMILY:N. Only the command line reads a file")
    return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Word = Annotated[str, Field(min_length=1, max_length=255), AfterValidator(_trimmed)]
ImageName = Annotated[str, Field(min_length=1, max_length=2048), AfterValidator(_trimmed), AfterValidator(_whole_image)]
Images = Annotated[
    list[str],
    Field(min_length=1, max_length=MAX_IMAGES),
    BeforeValidator(_as_list, json_schema_input_type=ImageName | list[ImageName]),
    AfterValidator(_each_an_image),
]
Containers = Annotated[
    list[Word], Field(max_length=MAX_IMAGES), BeforeValidator(_as_list, json_schema_input_type=Word | list[Word])
]
Definition = Annotated[dict[str, Any] | str, BeforeValidator(_definition)]
VariableName = Annotated[Word, Field(pattern=r"^[^=]+$")]
Command = Annotated[list[Text], Field(min_length=1), AfterValidator(_runnable)]
Wave = Annotated[list[Word], Field(min_length=1), BeforeValidator(_as_list, json_schema_input_type=Word | list[Word])]
Waves = Annotated[list[Wave], BeforeValidator(_as_list, json_schema_input_type=Word | list[Wave])]
