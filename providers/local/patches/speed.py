"""Changes no behaviour: drops work that moto repeats on every call, or that grows with the account."""

import pickle
import time
from functools import cache, lru_cache
from itertools import islice
from typing import Any

from moto.core import responses, utils
from moto.core.base_backend import AccountSpecificBackend, BackendDict
from moto.core.common_models import BaseModel
from moto.core.model import ServiceModel
from moto.core.utils import camelcase_to_underscores
from moto.ec2.exceptions import InvalidInstanceIdError
from moto.ec2.models.elastic_block_store import EBSBackend
from moto.ec2.models.instances import InstanceBackend
from werkzeug.http import http_date

from providers.local.patches import replaces, wraps
from providers.local.sessions import fake_session

# What moto calls a key that does not look like one of AWS's.
DEFAULT_KEY = "AKIAEXAMPLE"
_date = lru_cache(maxsize=1)(http_date)

vars(responses)["camelcase_to_underscores"] = cache(camelcase_to_underscores)
vars(responses)["method_names_from_class"] = cache(lambda cls: frozenset(dir(cls)))
# Each new loader would list every service's folder again.
vars(utils)["create_loader"] = cache(vars(utils)["create_loader"])
replaces(ServiceModel, "operation_model")(cache(ServiceModel.operation_model))
# moto keeps every object that it ever made, for a dashboard.
replaces(BaseModel, "__new__")(staticmethod(lambda cls, *_, **__: object.__new__(cls)))


# Its own session would parse each service's model once more, to learn the regions.
replaces(AccountSpecificBackend, "get_session")(staticmethod(cache(fake_session)))


@replaces(BackendDict, "__getitem__")
def _account(self: Any, account_id: str) -> Any:
    """moto takes a lock and searches its list of services each time, though only a new account needs either."""
    if account_id not in self:
        self._create_account_specific_backend(account_id)
    return dict.__getitem__(self, account_id)


@wraps(responses.BaseResponse)
def setup_class(original: Any, self: Any, request: Any, *others: Any, **keywords: Any) -> None:
    """A read that is repeated comes as the same object, and is taken apart only once."""
    if known := vars(request).get("taken_apart"):
        fields, params = known
        vars(self).update(fields | pickle.loads(params))
        self.response_headers = fields["response_headers"] | {"date": _date(int(time.time()))}
        return
    original(self, request, *others, **keywords)
    # The account of any other key is looked up in the cloud's state.
    if vars(request).get("is_kept") and self.access_key == DEFAULT_KEY:
        params = {name: vars(self)[name] for name in ("params", "querystring", "data") if name in vars(self)}
        request.taken_apart = vars(self) | {"response_headers": dict(self.response_headers)}, pickle.dumps(params)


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
