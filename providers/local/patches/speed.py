"""Changes no behaviour: drops work that moto repeats on every call, or that grows with the account."""

from functools import cache
from itertools import islice
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from moto.core import responses
from moto.core.common_models import BaseModel
from moto.core.model import ServiceModel
from moto.core.serialize import AttributePickerContext, QuerySerializer, ResponseSerializer, XFormedAttributePicker
from moto.core.utils import get_value as look_up
from moto.ec2.exceptions import InvalidInstanceIdError
from moto.ec2.models.elastic_block_store import EBSBackend
from moto.ec2.models.instances import InstanceBackend

from providers.local.patches import replaces, wraps

_ALIASES: dict[tuple[Any, ...], tuple[str, ...]] = {}
_ABSENT = object()

vars(responses)["method_names_from_class"] = cache(lambda cls: frozenset(dir(cls)))
replaces(ServiceModel, "operation_model")(cache(ServiceModel.operation_model))
# moto keeps every object that it ever made, for a dashboard.
replaces(BaseModel, "__new__")(staticmethod(lambda cls, *_, **__: object.__new__(cls)))


@replaces(ResponseSerializer)
def get_value(self: Any, value: Any, key: str, shape: Any, stock: Any = ResponseSerializer.get_value) -> Any:
    """Works out only once under which names an object may hold a field."""
    picker = self._value_picker
    transformers = getattr(picker, "response_transformers", {})
    place = (type(picker), len(transformers), type(value), shape, key)
    if place not in _ALIASES:
        plain = type(picker) is XFormedAttributePicker and not any(
            key.endswith(path.rpartition(".")[2]) for path in transformers
        )
        names = picker.get_possible_keys(AttributePickerContext(value, key, shape)) if plain else []
        _ALIASES[place] = tuple(dict.fromkeys(names))
    for name in _ALIASES[place]:
        if (found := look_up(value, name, _ABSENT)) is not _ABSENT:
            return found
    return None if _ALIASES[place] else stock(self, value, key, shape)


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
    """Reservations are only ever added, so the index need only take in the newest. The last one may still grow."""
    index = vars(self).setdefault("instances_by_id", {})
    if instance_id not in index:
        unseen = len(self.reservations) - getattr(self, "reservations_indexed", 0) + 1
        for reservation in islice(reversed(self.reservations.values()), unseen):
            index.update((each.id, each) for each in reservation.instances)
        self.reservations_indexed = len(self.reservations)
    return index.get(instance_id)


@replaces(InstanceBackend)
def get_instance(self: Any, instance_id: str) -> Any:
    if instance := self.get_instance_by_id(instance_id):
        return instance
    raise InvalidInstanceIdError(instance_id)


@replaces(InstanceBackend)
def _send_instance_state_change_notification(self: Any, instance: Any) -> None:
    """It would load EventBridge, which nothing here listens to."""


@wraps(EBSBackend)
def describe_volumes(original: Any, self: Any, volume_ids: list[str] | None = None, filters: Any = None) -> Any:
    """Each terminated instance asks for its own volume, which moto looks for among them all."""
    if volume_ids and not filters and all(each in self.volumes for each in volume_ids):
        return [self.volumes[each] for each in dict.fromkeys(volume_ids)]
    return original(self, volume_ids, filters)
