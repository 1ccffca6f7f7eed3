"""Changes no behaviour: drops work that moto repeats on every call, or that grows with the account."""

from functools import cache
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from moto.core import responses
from moto.core.common_models import BaseModel
from moto.core.serialize import QuerySerializer, XFormedAttributePicker
from moto.ec2.exceptions import InvalidInstanceIdError
from moto.ec2.models.instances import InstanceBackend

from providers.local.patches import replaces, wraps

_ALIASES: dict[tuple[Any, ...], tuple[str, ...]] = {}

vars(responses)["method_names_from_class"] = cache(lambda cls: frozenset(dir(cls)))
# moto keeps every object that it ever made, for a dashboard.
replaces(BaseModel, "__new__")(staticmethod(lambda cls, *_, **__: object.__new__(cls)))


@wraps(XFormedAttributePicker)
def get_possible_keys(original: Any, self: Any, context: Any) -> tuple[str, ...]:
    key = (type(context.obj), context.key, context.shape.name, context.key_path)
    if key not in _ALIASES:
        _ALIASES[key] = tuple(dict.fromkeys(original(self, context)))
    return _ALIASES[key]


@replaces(QuerySerializer)
def _serialize_body(self: Any, body: dict[str, Any]) -> str:
    return "".join(_element(name, value) for name, value in body.items())


def _element(name: str, value: Any) -> str:
    if isinstance(value, list):
        return "".join(_element(name, each) for each in value)
    if not isinstance(value, dict):
        text = "" if value is None else str(value).lower() if isinstance(value, bool) else escape(str(value))
        return f"<{name}>{text}</{name}>"
    attributes = "".join(f" {key[1:]}={quoteattr(str(each))}" for key, each in value.items() if key[0] == "@")
    children = "".join(_element(key, each) for key, each in value.items() if key[0] != "@")
    return f"<{name}{attributes}>{children}</{name}>"


@wraps(responses.BaseResponse)
def _get_action_from_request(original: Any, self: Any, request: Any) -> Any:
    if "_action" not in vars(self):
        self._action = original(self, request)
    return self._action


@replaces(InstanceBackend)
def get_instance_by_id(self: Any, instance_id: str) -> Any:
    instances = (each for reservation in reversed(self.reservations.values()) for each in reservation.instances)
    return next((each for each in instances if each.id == instance_id), None)


@replaces(InstanceBackend)
def get_instance(self: Any, instance_id: str) -> Any:
    if instance := self.get_instance_by_id(instance_id):
        return instance
    raise InvalidInstanceIdError(instance_id)


@replaces(InstanceBackend)
def _send_instance_state_change_notification(self: Any, instance: Any) -> None:
    """It would load EventBridge, which nothing here listens to."""
