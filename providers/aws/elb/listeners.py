"""Listeners and rules. In their values, each TargetGroupArn holds the target group's name."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.edits import ID, Edit, KeyedEdit, ReadCache, Value, picked
from providers.aws.elb.elbv2 import balancer_arn, raw_balancer, target_group_arn
from providers.outcomes import NotYet
from providers.server_groups import target_group_name

CONDITION_KEYS = {
    "host-header": "HostHeaderConfig",
    "path-pattern": "PathPatternConfig",
    "http-request-method": "HttpRequestMethodConfig",
    "source-ip": "SourceIpConfig",
}


def _with_target_groups(value: Any, convert: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {k: convert(v) if k == "TargetGroupArn" else _with_target_groups(v, convert) for k, v in value.items()}
    return [_with_target_groups(each, convert) for each in value] if isinstance(value, list) else value


def target_groups_in(value: Any) -> set[str]:
    if isinstance(value, dict):
        own = {value["TargetGroupArn"]} if value.get("TargetGroupArn") else set()
        return own | target_groups_in(list(value.values()))
    return set().union(*map(target_groups_in, value)) if isinstance(value, list) else set()


def _arguments(aws: Aws, value: Value) -> Any:
    return _with_target_groups({k: v for k, v in value.items() if k != ID}, cache(partial(target_group_arn, aws)))


def _condition(raw: Any) -> Value:
    """Normalises a rule's condition.

    AWS gives the values in an old form and a new one, and refuses to be sent both.
    """
    new_form = {CONDITION_KEYS[raw["Field"]]: {"Values": raw["Values"]}} if raw.get("Values") else {}
    return new_form | {key: each for key, each in raw.items() if key == "Field" or key.endswith("Config")}


def raw_listeners(aws: Aws, arn: str) -> list[Any]:
    with ignoring(Kind.MISSING):
        pages = aws.elbv2.get_paginator("describe_listeners").paginate(LoadBalancerArn=arn)
        return [raw for page in pages for raw in page["Listeners"]]
    return []


def raw_rules(aws: Aws, listener_arn: str) -> list[Any]:
    with ignoring(Kind.MISSING):
        pages = aws.elbv2.get_paginator("describe_rules").paginate(ListenerArn=listener_arn)
        return [raw for page in pages for raw in page["Rules"]]
    return []


def listeners_of(aws: Aws, arn: str) -> dict[int, Value]:
    listeners: dict[int, Value] = {}
    for raw in raw_listeners(aws, arn):
        value = picked(raw, "Protocol", "SslPolicy", "DefaultActions", "AlpnPolicy", "MutualAuthentication")
        if certificates := raw.get("Certificates"):
            value["Certificates"] = [picked(certificates[0], "CertificateArn")]
        listeners[raw.get("Port", 0)] = _with_target_groups(value, target_group_name) | {ID: raw["ListenerArn"]}
    return listeners


def rules_of(aws: Aws, listener_arn: str) -> dict[int, Value]:
    return {
        int(raw["Priority"]): _with_target_groups(picked(raw, "Actions", "Transforms"), target_group_name)
        | {"Conditions": [_condition(each) for each in raw["Conditions"]], ID: raw["RuleArn"]}
        for raw in raw_rules(aws, listener_arn)
        if not raw["IsDefault"]
    }


def _extra_certificates(aws: Aws, listener_arn: str) -> Value | None:
    with ignoring(Kind.MISSING):
        pages = aws.elbv2.get_paginator("describe_listener_certificates").paginate(ListenerArn=listener_arn)
        certificates = [each for page in pages for each in page["Certificates"]]
        return {each["CertificateArn"]: "offered" for each in certificates if not each.get("IsDefault")}
    return None


class OnListener(Edit):
    """`name` is the load balancer's."""

    port: int

    def label(self) -> str:
        return f"{self.name}:{self.port}"

    def listener(self, read: ReadCache) -> Value | None:
        raw = read(raw_balancer, self.name)
        return read(listeners_of, raw["LoadBalancerArn"]).get(self.port) if raw else None

    def listener_arn(self, aws: Aws) -> str:
        if (listener := self.listener(ReadCache(aws))) is None:
            raise NotYet("AWS does not list the listener")
        return str(listener[ID])


class SetListener(OnListener):
    kind = "listener"

    def current(self, read: ReadCache) -> Value | None:
        return self.listener(read)

    def put(self, aws: Aws, value: Value) -> None:
        if self.before:
            aws.elbv2.modify_listener(ListenerArn=self.before[ID], **_arguments(aws, value))
            return
        with ignoring(Kind.DUPLICATE):
            arn = balancer_arn(aws, self.name)
            aws.elbv2.create_listener(LoadBalancerArn=arn, Port=self.port, **_arguments(aws, value))

    def remove(self, aws: Aws, value: Value) -> None:
        aws.elbv2.delete_listener(ListenerArn=value[ID])


class SetListenerCertificates(OnListener, KeyedEdit):
    """Those beside the default one, by ARN."""

    kind = "listenerCertificates"

    def current(self, read: ReadCache) -> Value | None:
        listener = self.listener(read)
        # A listener that is still to be made, or is not encrypted, has none.
        return read(_extra_certificates, listener[ID]) if listener and "Certificates" in listener else {}

    def put(self, aws: Aws, value: Value) -> None:
        listener = self.listener_arn(aws)
        # AWS takes one in a call.
        for arn in value:
            aws.elbv2.add_listener_certificates(ListenerArn=listener, Certificates=[{"CertificateArn": arn}])

    def remove_keys(self, aws: Aws, keys: list[str]) -> None:
        listener = self.listener_arn(aws)
        for arn in keys:
            aws.elbv2.remove_listener_certificates(ListenerArn=listener, Certificates=[{"CertificateArn": arn}])


class SetListenerRule(OnListener):
    kind = "listenerRule"

    priority: int

    def label(self) -> str:
        return f"{super().label()} priority {self.priority}"

    def current(self, read: ReadCache) -> Value | None:
        listener = self.listener(read)
        return read(rules_of, listener[ID]).get(self.priority) if listener else None

    def put(self, aws: Aws, value: Value) -> None:
        if self.before:
            aws.elbv2.modify_rule(RuleArn=self.before[ID], **_arguments(aws, value))
            return
        with ignoring(Kind.DUPLICATE):
            aws.elbv2.create_rule(ListenerArn=self.listener_arn(aws), Priority=self.priority, **_arguments(aws, value))

    def remove(self, aws: Aws, value: Value) -> None:
        aws.elbv2.delete_rule(RuleArn=value[ID])
