"""Typed views of Spinnaker's loosely typed bag of fields."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo

from cloud_ops.core.docstrings import field_docstring
from cloud_ops.core.formats import CURRENT_FORMAT, is_too_new, run_format
from providers.outcomes import Notice, invalid

MAX_SECONDS = 30 * 24 * 3600


def no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Count = Annotated[int, Field(ge=0, le=2**31 - 1), BeforeValidator(no_boolean)]
Percent = Annotated[int, Field(ge=0, le=100), BeforeValidator(no_boolean)]
Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS), BeforeValidator(no_boolean)]
Name = Annotated[str, Field(min_length=1, max_length=2048)]
Names = Annotated[list[Name], BeforeValidator(_as_list)]
Text = Annotated[str, BeforeValidator(_as_text)]


def either(*names: str) -> AliasChoices:
    """Wire names for one field; the first is the one that we document."""
    return AliasChoices(*names)


def wire_names(field: FieldInfo) -> list[str]:
    alias = field.validation_alias
    return [str(name) for name in alias.choices] if isinstance(alias, AliasChoices) else [str(alias)]


class Fields(BaseModel):
    """An input, an output or part of one: camelCase on the wire, with null and "" read as "not given"."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
        frozen=True,
    )

    # The wire names for which "" means something.
    blank_is_a_value: ClassVar[frozenset[str]] = frozenset()
    # Whether an unknown key or an empty value is an error. Spinnaker's stage contexts are full of both.
    strict: ClassVar[bool] = False

    @model_validator(mode="before")
    @classmethod
    def _drop_unset(cls, bag: Any) -> Any:
        if not isinstance(bag, dict):
            return bag
        ignored = cls.keys_of_later_formats()
        return {
            key: value
            for key, value in bag.items()
            if value is not None and (value != "" or key in cls.blank_is_a_value) and key not in ignored
        }

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler, /) -> dict[str, Any]:
        """Describes each field by its docstring."""
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema).get("properties", {})
        for name, field in cls.model_fields.items():
            key = wire_names(field)[0] if handler.mode == "validation" else field.serialization_alias
            if key in properties and (text := field_docstring(cls, name)):
                properties[key].setdefault("description", text)
        return schema

    @classmethod
    def keys_of_later_formats(cls) -> set[str]:
        """The keys that meant nothing yet when this run began."""
        if run_format() == CURRENT_FORMAT:
            return set()
        fields = cls.model_fields.items()
        return {key for name, field in fields if is_too_new(field) for key in (*wire_names(field), name)}


class OperationInput(Fields):
    account: Name = Field(validation_alias=either("account", "credentials"))
    """An account named in cloudops.toml."""
    stage_timeout_ms: Annotated[Count, Field(gt=0)] = 30 * 60 * 1000
    """The limit for each wait on health, draining or deletion."""

    @classmethod
    def accounts_named(cls, bag: dict[str, Any]) -> list[Any]:
        """Every value that names the account to act in. They must agree."""
        return [bag[key] for key in wire_names(cls.model_fields["account"]) if bag.get(key) not in (None, "")]

    @property
    def names_a_version(self) -> bool:
        """Whether a rollback says where it goes or what it leaves, and so can be wrong before it has begun."""
        return False

    def problems(self, atomic: bool) -> Iterator[Notice]:
        """What is wrong across fields. Everything yielded is reported at once."""
        yield from ()


Upper = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)
Lower = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


def problems_in(error: ValidationError) -> Iterator[Notice]:
    for each in error.errors(include_input=False):
        field = ".".join(str(part) for part in each["loc"] if part != "[key]")
        if each["type"] == "missing":
            yield invalid(field, f"{field} is required.")
        elif each["type"] == "extra_forbidden":
            yield invalid(field, f"{field} is not a key that this worker knows. Operation fields go in stageContext.")
        else:
            message = "should be an object" if each["type"] == "model_type" else each["msg"]
            yield invalid(field, f"{field}: {message.removeprefix('Value error, ').removeprefix('Input ')}.")
