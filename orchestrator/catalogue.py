"""What the registry says about each operation: for `cloudops operations`, and for the reference."""

import inspect
import json
from typing import Any

from pydantic import BaseModel

from cloud_ops.core.inputs import wire_names
from cloud_ops.core.registry import OperationClass
from runner.stage_context import without

FIELD_HEADINGS = ("Field", "Type", "Default", "Meaning")


def purpose(operation: OperationClass) -> str:
    return (inspect.getdoc(operation) or "").partition("\n")[0]


def entry(operation: OperationClass, in_full: bool) -> dict[str, Any]:
    brief: dict[str, Any] = {
        "operationType": operation.operation_type,
        "cloudProvider": operation.cloud_provider,
        "aliases": operation.aliases,
        "description": purpose(operation),
    }
    if not in_full:
        return brief
    return brief | {
        "example": operation.example,
        "iamActions": operation.iam_actions,
        "inputSchema": operation.input_type().model_json_schema(),
        "outputSchema": operation.output_type().model_json_schema(mode="serialization"),
    }


def editor_schema(operation: OperationClass) -> dict[str, Any]:
    """A JSON Schema for a file that holds a stage context. No key is required of it, since flags may give any."""
    model = operation.input_type()
    schema = model.model_json_schema()
    properties = schema["properties"]
    for names in map(wire_names, model.model_fields.values()):
        properties |= dict.fromkeys(names[1:], properties[names[0]])
    properties = {"$schema": {"type": "string"}, "type": {"type": "string"}} | properties
    schema.pop("required", None)
    if schema.pop("oneOf", None):
        properties |= _service_file_keys(schema["$defs"], properties)
    heading = {"title": operation.operation_type, "description": purpose(operation), "properties": properties}
    return {"$schema": "http://json-schema.org/draft-07/schema#"} | schema | heading


def _service_file_keys(definitions: dict[str, Any], properties: dict[str, Any]) -> dict[str, Any]:
    """What only a file has. An environment may give any field again, or null to take it away."""

    def overrides(fields: dict[str, Any]) -> dict[str, Any]:
        optional = {key: {"anyOf": [each, {"type": "null"}]} for key, each in fields.items()}
        return {"type": "object", "properties": optional, "additionalProperties": False}

    entry = next(each for name, each in definitions.items() if name.startswith("Listed"))
    by_name = {"type": "object", "additionalProperties": overrides(entry["properties"])}
    environment = overrides(without(properties, ["$schema", "type"]) | {"services": by_name})
    return {
        "name": {"type": "string", "description": "What the team calls the release."},
        "environments": {"type": "object", "additionalProperties": environment},
    }


def field_rows(model: type[BaseModel]) -> list[tuple[str, str, str, str]]:
    schema = model.model_json_schema()
    others = {names[0]: names[1:] for names in map(wire_names, model.model_fields.values())}
    rows = []
    for name, field in schema.get("properties", {}).items():
        default = field.get("default")
        shown = "" if default is None or isinstance(default, dict) or default == [] else json.dumps(default)
        also = [f"Also `{other}`." for other in others.get(name, [])]
        meaning = " ".join([*field.get("description", "").split(), *also])
        required = name in schema.get("required", [])
        rows.append((name, _shape(field, schema.get("$defs", {})), "required" if required else shown, meaning))
    return rows


def _shape(schema: dict[str, Any], definitions: dict[str, Any]) -> str:
    if "$ref" in schema:
        return _shape(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return " or ".join(_shape(each, definitions) for each in schema["anyOf"] if each.get("type") != "null")
    if "enum" in schema or "const" in schema:
        return " or ".join(map(str, schema.get("enum") or [schema["const"]]))
    if schema.get("type") == "array":
        return f"[{_shape(schema.get('items', {}), definitions)}]"
    if "properties" in schema:
        return "{" + ", ".join(schema["properties"]) + "}"
    return str(schema.get("type", "any"))
