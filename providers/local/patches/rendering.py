"""Changes no behaviour: writes moto's replies with less work for each field."""

import re
import secrets
from functools import cache, partial
from typing import Any, NamedTuple
from xml.sax.saxutils import escape, quoteattr

from moto.core.responses import BaseResponse
from moto.core.serialize import (
    AttributePickerContext,
    EC2Serializer,
    JSONSerializer,
    QuerySerializer,
    ResponseSerializer,
    XFormedAttributePicker,
)
from moto.core.utils import get_value

from providers.local.patches import replaces

PLAIN_SERIALIZERS = (QuerySerializer, EC2Serializer, JSONSerializer)
PLAIN_TYPES = {"string": str, "integer": int, "long": int, "boolean": bool}
REQUEST_ID = re.compile("<RequestId>.*</RequestId>")
_ABSENT = object()


class Field(NamedTuple):
    key: str
    shape: Any
    # Under which names an object may hold it. With none, moto finds it and writes it.
    names: tuple[str, ...]
    # The class of a value that goes into the reply as it is, and its name there.
    plain_type: type | None = None
    plain_name: str = ""


@replaces(ResponseSerializer)
def _serialize(self: Any, serialized: Any, value: Any, shape: Any, key: str) -> None:
    self.path.append(key or shape.name)
    _writer(self.__class__, shape.type_name)(self, serialized, value, shape, key)
    self.path.pop()


@cache
def _writer(serializer: Any, type_name: str) -> Any:
    return getattr(serializer, f"_serialize_type_{type_name}", serializer._default_serialize)


@replaces(ResponseSerializer)
def _serialize_type_structure(self: Any, serialized: Any, value: Any, shape: Any, key: str) -> None:
    if value is None:
        return
    written = {} if key else serialized
    find = value.get if type(value) is dict else partial(get_value if hasattr(value, "__getitem__") else getattr, value)
    for member_key, member, names, plain_type, plain_name in _fields(self, value, shape):
        if not names:
            self._serialize_structure_member(written, value, member, member_key)
        for name in names:
            if (found := find(name, _ABSENT)) is _ABSENT:
                continue
            if type(found) is plain_type:
                written[plain_name] = found
            elif found is not None:
                self._serialize(written, found, member, member_key)
            break
    if key:
        self._default_serialize(serialized, written, shape, key)


def _fields(serializer: Any, value: Any, shape: Any) -> list[Field]:
    """Worked out once for each shape and class."""
    known: dict[Any, list[Field]] = vars(shape).setdefault("known_fields", {})
    picker = serializer._value_picker
    place = type(serializer), type(picker), len(getattr(picker, "response_transformers", ())), type(value)
    if place not in known:
        known[place] = [_field(serializer, value, shape, key) for key in shape.members]
    return known[place]


def _field(serializer: Any, value: Any, parent: Any, key: str) -> Field:
    shape, picker = parent.members[key], serializer._value_picker
    shape.parent = parent
    if type(serializer) not in PLAIN_SERIALIZERS or type(picker) is not XFormedAttributePicker:
        return Field(key, shape, ())
    names = tuple(dict.fromkeys(picker.get_possible_keys(AttributePickerContext(value, key, shape))))
    transformed = any(key.endswith(path.rpartition(".")[2]) for path in picker.response_transformers)
    if transformed or any("." in name for name in names):
        return Field(key, shape, ())
    if shape.serialization.keys() & {"xmlNamespace", "xmlAttribute"}:
        return Field(key, shape, names)
    return Field(key, shape, names, PLAIN_TYPES.get(shape.type_name), serializer.get_serialized_name(shape, key))


@replaces(QuerySerializer)
def _serialize_body(self: Any, body: dict[str, Any]) -> str:
    return "".join([_element(name, value) for name, value in body.items()])


@replaces(EC2Serializer, "_serialize_body")
def _serialize_document(self: Any, body: dict[str, Any]) -> str:
    return '<?xml version="1.0" encoding="utf-8"?>\n' + _serialize_body(self, body)


def _element(name: str, value: Any) -> str:
    if type(value) is str:
        return f"<{name}>{escape(value) if '&' in value or '<' in value or '>' in value else value}</{name}>"
    if isinstance(value, list):
        return "".join([_element(name, each) for each in value])
    if not isinstance(value, dict):
        return _element(name, "" if value is None else str(value).lower() if isinstance(value, bool) else str(value))
    attributes = children = ""
    for key, each in value.items():
        if key[0] == "@":
            attributes += f" {key[1:]}={quoteattr(str(each))}"
        else:
            children += _element(key, each)
    return f"<{name}{attributes}>{children}</{name}>"


def _enrich_response(headers: dict[str, Any], body: Any) -> tuple[dict[str, Any], Any]:
    if "status" in headers:
        headers["status"] = str(headers["status"])
    id = headers["x-amzn-requestid"] = secrets.token_hex(26)
    return headers, REQUEST_ID.sub(f"<RequestId>{id}</RequestId>", body) if isinstance(body, str) else body


replaces(BaseResponse, "_enrich_response")(staticmethod(_enrich_response))
