"""Changes no behaviour: drops work that moto repeats on every call, or that grows with the account."""

from functools import cache
from typing import Any

from moto.core import responses
from moto.core.common_models import BaseModel
from moto.core.serialize import XFormedAttributePicker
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
